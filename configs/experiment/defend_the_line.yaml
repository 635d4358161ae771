# @package _global_
# PPO on defend_the_line without god mode, as in docs/results.md.
defaults:
  - override /env: defend_the_line
steps: 102_400
num_envs: 8
env:
  god: false
runner:
  gamma: 0.98
  lr: 5.0e-3
  rollout_steps: 128
  updates_per_log: 1
  optimizer: muon
  lr_final_fraction: 0.1
  max_grad_norm: 0.5
  gae_lambda: 0.9
  entropy_coef: 0.001
  value_coef: 0.25
  epochs: 3
  batch_size: 256
  clip: 0.2
  hidden_critic: false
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
