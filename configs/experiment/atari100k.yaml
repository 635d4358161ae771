# @package _global_
# The Atari-100k protocol; choose the game with env=GAME.
defaults:
  - override /env: pong
  - override /runner: dqn
steps: 100_000
num_envs: 4
env:
  protocol: nature
eval:
  episodes: 100
  temps: [0.0]
  epsilon: 0.001
  noops: [30]
  max_steps: 27_000
runner:
  optimizer: muon
  lr: 3.0e-3
  lr_final_fraction: 0.1
  weight_decay: 0.2
  max_grad_norm: 10.0
  rollout_steps: 2
  updates_per_log: 125
  replay_size: 100_000
  replay_ratio: 24.0
  batch_size: 128
  learning_starts: 2000
  epsilon_start: 1.0
  epsilon_final: 0.01
  epsilon_fraction: 0.04
  double_q: false
  tau: 0.03
  temperature: 0.1
  munchausen: 0.9
  atoms: 51
  largest_return: 15.0
  prioritization: 0.5
  image_shift: 4
  resets: 2
  reset_keep: 0.5
  first_n_step: 10
  n_step: 3
  first_gamma: 0.97
  gamma: 0.99
  anneal_fraction: 0.5
network:
  channels: [16, 32, 64]
  kernels: [4, 3, 3]
  strides: [4, 1, 1]
  max_pool: true
  hidden: [128]
  activation: relu
  layer_norm: true
  background: 0.5
  shared: true
