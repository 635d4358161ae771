# @package _global_
# MAPPO on a team whose spaces differ, as in docs/results.md.
defaults:
  - override /env: pettingzoo
  - override /runner: mappo
steps: 102_400
num_envs: 32
env:
  id: mpe2.simple_speaker_listener_v4
  team_reward: true
  agent_id: true
runner:
  gamma: 0.99
  lr: 3.0e-3
  rollout_steps: 32
  updates_per_log: 1
  optimizer: muon
  lr_final_fraction: 0.1
  max_grad_norm: 0.5
  gae_lambda: 0.8
  entropy_coef: 0.003
  value_coef: 0.5
  epochs: 4
  batch_size: 768
  clip: 0.2
  sequence_length: 16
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
