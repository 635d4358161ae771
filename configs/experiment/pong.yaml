# @package _global_
# PPO on Pong, as in docs/results.md.
defaults:
  - override /env: pong
steps: 499_712
num_envs: 8
runner:
  optimizer: muon
  lr: 2.5e-3
  lr_final_fraction: 0.1
  gamma: 0.98
  gae_lambda: 0.85
  rollout_steps: 128
  epochs: 3
  batch_size: 256
  clip: 0.2
  entropy_coef: 0.01
  value_coef: 1.0
  max_grad_norm: 0.5
network:
  channels: [16, 32]
  kernels: [4, 4]
  strides: [4, 2]
  hidden: [128]
  activation: relu
  layer_norm: true
  shared: true
eval:
  episodes: 8
