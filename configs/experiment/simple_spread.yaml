# @package _global_
# MAPPO on simple_spread, as in docs/results.md.
defaults:
  - override /env: simple_spread
  - override /runner: mappo
steps: 512_000
num_envs: 128
env:
  team_reward: true
  agent_id: true
runner:
  gamma: 0.9
  lr: 5.0e-3
  rollout_steps: 25
  updates_per_log: 1
  optimizer: muon
  lr_final_fraction: 0.1
  max_grad_norm: 0.5
  gae_lambda: 0.3
  entropy_coef: 0.01
  entropy_final_fraction: 1.0
  value_coef: 0.5
  epochs: 3
  batch_size: 1600
  clip: 0.2
  sequence_length: 5
network:
  channels: []
  kernels: []
  strides: []
  hidden: [64, 64]
  activation: tanh
  layer_norm: false
  shared: false
  memory: lstm
  memory_size: 32
eval:
  episodes: 200
