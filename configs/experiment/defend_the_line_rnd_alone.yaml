# @package _global_
# PPO on defend_the_line with RND's bonus as the only reward.
defaults:
  - defend_the_line
  - override /wrapper: rnd_history
wrapper:
  mode: replace
  gamma: 0.99
  normalize_bonus: true
  features: 32
  lr: 1.0e-4
  batch_size: 64
  normalize_obs: true
  history: 5000
  update_every: 8
  scale_window: null
  train_fraction: 0.25
