# @package _global_
# PPO on take_cover with ICM's bonus as the only reward, as in docs/results.md.
defaults:
  - take_cover
  - override /wrapper: icm_history
steps: 81_920
wrapper:
  mode: replace
  gamma: 0.99
  normalize_bonus: true
  features: 32
  lr: 1.0e-4
  batch_size: 64
  normalize_obs: true
  history: 3000
  update_every: 16
  scale_window: null
  train_fraction: 0.25
