# @package _global_
# A2C on take_cover, as in docs/results.md.
defaults:
  - override /env: take_cover
  - override /runner: a2c
steps: 180_000
num_envs: 16
runner:
  gamma: 0.99
  lr: 1.5e-3
  rollout_steps: 5
  updates_per_log: 12
  optimizer: muon
  lr_final_fraction: 0.1
  max_grad_norm: 0.5
  gae_lambda: 1.0
  entropy_coef: 0.03
  value_coef: 0.25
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
