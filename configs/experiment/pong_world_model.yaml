# @package _global_
# The world model on Pong, as in docs/results.md.
defaults:
  - override /env: pong
  - override /runner: world_model
steps: 100_000
num_envs: 4
runner:
  rounds: 20
  imagined_steps: 100_000
  imagined_envs: 64
  rollout_length: 50
  rollout_fraction: 1.0
  random_starts: true
  first_from_beginning: false
  hold_out_every: 10
  model:
    sprites: 16
    channels: 32
    blocks: 2
    hidden: 128
    past_actions: 3
    updates: 1200
    first_updates: 2400
    batch_size: 128
    lr: 0.01
    weight_decay: 0.05
    focus: 1.0
    unroll: 4
  policy:
    gamma: 0.98
    lr: 0.0025
    rollout_steps: 32
    updates_per_log: 1
    optimizer: muon
    lr_final_fraction: 0.1
    max_grad_norm: 0.5
    gae_lambda: 0.85
    entropy_coef: 0.01
    value_coef: 1.0
    epochs: 2
    batch_size: 256
    clip: 0.2
network:
  channels: [16, 32]
  kernels: [4, 4]
  strides: [4, 2]
  hidden: [128]
  activation: relu
  layer_norm: true
  shared: true
eval:
  episodes: 8
  every: 10_000
