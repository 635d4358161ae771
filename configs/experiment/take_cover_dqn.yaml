# @package _global_
# DQN on take_cover, as in docs/results.md.
defaults:
  - override /env: take_cover
  - override /runner: dqn
steps: 61_440
num_envs: 8
runner:
  gamma: 0.98
  lr: 1.5e-3
  rollout_steps: 8
  updates_per_log: 16
  optimizer: muon
  lr_final_fraction: 0.1
  max_grad_norm: 10.0
  replay_size: 100_000
  replay_ratio: 2.0
  batch_size: 128
  n_step: 5
  learning_starts: 2000
  target_every: 1000
  epsilon_start: 1.0
  epsilon_final: 0.02
  epsilon_fraction: 0.2
network:
  channels: [16, 32]
  kernels: [4, 4]
  strides: [4, 2]
  hidden: [128]
  activation: relu
  layer_norm: true
  shared: true
eval:
  temps: [0.001, 0.0, 0.01]
  episodes: 16
