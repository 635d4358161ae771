# @package _global_
# PPO with RND on MountainCar, as in docs/results.md.
defaults:
  - mountain_car
  - override /wrapper: rnd
wrapper:
  mode: add
  coef: 1000.0  # while the critic is still finding the −1 per step, the task's advantage is large noise
  gamma: 0.8
  normalize_bonus: true
  features: 64
  lr: 3.0e-3
  batch_size: 128
  normalize_obs: true
  train_fraction: 1.0
  scale_window: null
