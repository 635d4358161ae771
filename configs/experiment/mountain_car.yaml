# @package _global_
# PPO on MountainCar without a bonus, as in docs/results.md.
defaults:
  - override /env: mountain_car
steps: 20_480
num_envs: 16
runner:
  gamma: 0.99
  lr: 8.0e-3
  rollout_steps: 32
  updates_per_log: 1
  optimizer: muon
  lr_final_fraction: 0.5
  max_grad_norm: 0.5
  gae_lambda: 0.98
  entropy_coef: 0.003
  value_coef: 0.5
  epochs: 8
  batch_size: 256
  clip: 0.2
network:
  channels: []
  kernels: []
  strides: []
  hidden: [64, 64]
  activation: tanh
  layer_norm: false
  shared: false
eval:
  episodes: 16
