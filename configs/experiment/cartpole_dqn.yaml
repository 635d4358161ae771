# @package _global_
# DQN on CartPole, as in docs/results.md.
defaults:
  - override /env: cartpole
  - override /runner: dqn
steps: 81_920
num_envs: 8
runner:
  gamma: 0.99
  lr: 1.5e-3
  rollout_steps: 4
  updates_per_log: 32
  optimizer: muon
  lr_final_fraction: 0.02
  max_grad_norm: 10.0
  replay_size: 100_000
  replay_ratio: 4.0
  batch_size: 256
  n_step: 10
  learning_starts: 1000
  target_every: 250
  epsilon_start: 1.0
  epsilon_final: 0.01
  epsilon_fraction: 0.2
network:
  channels: []
  kernels: []
  strides: []
  hidden: [64, 64]
  activation: tanh
  layer_norm: false
  shared: false
eval:
  temps: [0.001, 0.0, 0.01]
  episodes: 16
