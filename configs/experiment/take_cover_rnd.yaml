# @package _global_
# PPO with RND on take_cover, as in docs/results.md.
defaults:
  - take_cover
  - override /wrapper: rnd
wrapper:
  mode: add
  coef: 0.5
  gamma: 0.99
  features: 64
  lr: 1.0e-3
  batch_size: 128
  train_fraction: 0.25
  scale_window: null
