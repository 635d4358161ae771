# @package _global_
# PPO with RND on MountainCar, as in docs/results.md.
defaults:
  - mountain_car
  - override /wrapper: rnd
wrapper:
  mode: add
  coef: 0.5
  gamma: 0.99
  normalize_bonus: true
  features: 64
  lr: 1.0e-3
  batch_size: 128
  normalize_obs: true
  train_fraction: 1.0
