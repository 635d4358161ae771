# @package _global_
# PPO on Recall without memory, as in docs/results.md.
defaults:
  - override /env: recall
steps: 30_720
num_envs: 8
runner:
  gamma: 0.99
  lr: 3.0e-3
  rollout_steps: 64
  updates_per_log: 1
  optimizer: muon
  lr_final_fraction: 0.1
  max_grad_norm: 0.5
  gae_lambda: 0.95
  entropy_coef: 0.003
  value_coef: 0.5
  epochs: 4
  batch_size: 512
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
  episodes: 200
