# @package _global_
# PPO on take_cover.
defaults:
  - override /env: take_cover
steps: 150_000
num_envs: 8
runner:
  optimizer: muon
  lr: 5.0e-3
  lr_final_fraction: 0.1
  gamma: 0.98
  gae_lambda: 0.9
  rollout_steps: 128
  epochs: 3
  batch_size: 256
  clip: 0.2
  hidden_critic: false
  entropy_coef: 0.001
  value_coef: 0.25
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
  episodes: 16
