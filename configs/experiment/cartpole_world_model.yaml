# @package _global_
# The world model on CartPole, as in docs/results.md.
defaults:
  - override /env: cartpole
  - override /runner: world_model
steps: 10_000
num_envs: 2
runner:
  rounds: 10
  imagined_steps: 16_000
  imagined_envs: 32
  rollout_length: 50
  rollout_fraction: 1.0
  random_starts: true
  first_from_beginning: false
  hold_out_every: 10
  model:
    sprites: 0
    channels: 32
    blocks: 1
    hidden: 128
    past_actions: 0
    updates: 400
    first_updates: 800
    batch_size: 128
    lr: 0.003
    weight_decay: 0.0
    focus: 0.0
    unroll: 4
  policy:
    gamma: 0.99
    lr: 0.003
    rollout_steps: 32
    updates_per_log: 1
    optimizer: muon
    lr_final_fraction: 0.1
    max_grad_norm: 0.5
    gae_lambda: 0.95
    entropy_coef: 0.003
    value_coef: 0.5
    epochs: 4
    batch_size: 256
    clip: 0.2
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
