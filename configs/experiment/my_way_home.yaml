# @package _global_
# PPO with E3B on my_way_home, at 8 tics a step, as in docs/results.md.
defaults:
  - override /env: my_way_home
  - override /wrapper: e3b

env:
  frame_skip: 8  # at the usual 2, random actions cancel out, and the agent hardly moves
steps: 499_712  # most seeds need half of these, and some find the way late
schedule_steps: 249_856
num_envs: 8
runner:
  optimizer: muon
  lr: 5.0e-3
  lr_final_fraction: 0.3
  gamma: 0.97
  gae_lambda: 0.8
  rollout_steps: 128
  epochs: 3
  batch_size: 256
  clip: 0.2
  entropy_coef: 0.01
  value_coef: 1.0
  max_grad_norm: 0.5
  hidden_critic: false
wrapper:
  coef: 0.05
  gamma: 0.95
  scale_window: 2000
  features: 64
  lr: 3.0e-4
  batch_size: 128
  train_fraction: 0.25
  ridge: 0.1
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
  episodes: 50
