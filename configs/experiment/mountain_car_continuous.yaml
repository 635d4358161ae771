# @package _global_
# PPO with RND on MountainCarContinuous, as in docs/results.md.
defaults:
  - override /env: gym
  - override /wrapper: rnd

env:
  id: MountainCarContinuous-v0
steps: 40_960
num_envs: 8
runner:
  optimizer: muon
  lr: 3.0e-3
  lr_final_fraction: 0.1
  gamma: 0.99
  gae_lambda: 0.95
  rollout_steps: 64
  epochs: 4
  batch_size: 128
  clip: 0.2
  entropy_coef: 0.003
  value_coef: 0.5
  max_grad_norm: 0.5
wrapper:
  coef: 3.0
  gamma: 0.9
  scale_window: 500
  features: 64
  lr: 3.0e-3
  batch_size: 128
  train_fraction: 1.0
network:
  channels: []
  kernels: []
  strides: []
  residual_blocks: 0
  hidden: [64, 64]
  activation: tanh
  layer_norm: false
  shared: false
eval:
  episodes: 16
