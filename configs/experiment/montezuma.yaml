# @package _global_
# PPO with RND on Montezuma's Revenge, as in docs/results.md.
defaults:
  - override /env: montezuma_revenge
  - override /wrapper: rnd

steps: 1_998_848
num_envs: 16
runner:
  optimizer: muon
  lr: 2.5e-3
  lr_final_fraction: 0.1
  gamma: 0.995
  gae_lambda: 0.95
  rollout_steps: 128
  epochs: 2
  batch_size: 256
  clip: 0.2
  entropy_coef: 0.01
  value_coef: 1.0
  max_grad_norm: 0.5
wrapper:
  coef: 0.03
  gamma: 0.99
  scale_window: 5000
  features: 64
  lr: 1.0e-3
  batch_size: 128
  train_fraction: 0.25
network:
  channels: [16, 32]
  kernels: [4, 4]
  strides: [4, 2]
  residual_blocks: 0
  hidden: [128]
  activation: relu
  layer_norm: true
  shared: true
eval:
  episodes: 8
  max_steps: 4500  # an agent that stands still would otherwise play for half an hour of game time
