# @package _global_
# A2C on CartPole, as in docs/results.md.
defaults:
  - override /env: cartpole
  - override /runner: a2c
steps: 300_000
num_envs: 16
runner:
  gamma: 0.99
  lr: 1.0e-3
  rollout_steps: 5
  updates_per_log: 12
  optimizer: adam
  lr_final_fraction: 0.01
  max_grad_norm: 0.5
  gae_lambda: 1.0
  entropy_coef: 0.06
  value_coef: 0.5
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
