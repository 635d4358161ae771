# @package _global_
# PPO with first visits on MiniGrid's MultiRoom-N4-S5, as in docs/results.md.
defaults:
  - override /env: gym
  - override /wrapper: first_visit

env:
  id: MiniGrid-MultiRoom-N4-S5-v0
steps: 49_152
num_envs: 16
runner:
  optimizer: muon
  lr: 5.0e-3
  lr_final_fraction: 0.1
  gamma: 0.99
  gae_lambda: 0.95
  rollout_steps: 64
  epochs: 2
  batch_size: 256
  clip: 0.2
  entropy_coef: 0.01
  value_coef: 0.5
  max_grad_norm: 0.5
wrapper:
  coef: 0.05
  gamma: 0.99
  scale_window: null
  hash: auto
network:
  channels: [16, 32]
  kernels: [2, 2]
  strides: [1, 1]
  residual_blocks: 0
  hidden: [64]
  activation: relu
  layer_norm: true
  shared: true
eval:
  episodes: 100
