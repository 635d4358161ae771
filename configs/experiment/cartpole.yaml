# @package _global_
# PPO on CartPole, as in docs/results.md.
defaults:
  - override /env: cartpole
steps: 49_152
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
