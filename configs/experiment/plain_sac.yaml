# @package _global_
# SAC as its paper has it (Haarnoja et al., 2018). Choose the task with env=ID.
defaults:
  - override /env: pendulum
  - override /runner: sac
steps: 100_000
num_envs: 1
runner:
  gamma: 0.99
  optimizer: adam
  lr: 3.0e-4
  lr_final_fraction: 1.0
  weight_decay: 0.0
  max_grad_norm: null
  rollout_steps: 1
  updates_per_log: 1000
  replay_size: 1_000_000
  replay_ratio: 256.0
  batch_size: 256
  n_step: 1
  learning_starts: 5000
  critic_hidden: [256, 256]
  atoms: null
  tau: 0.005
  clipped_double_q: true
  actor_every: 1
  initial_temperature: 1.0
  target_entropy: -1.0
  target_entropy_drop: 0.0
  normalize_rewards: false
  hindsight: 0.0
network:
  hidden: [256, 256]
  activation: relu
  layer_norm: false
  min_std: 0.0
eval:
  temps: [0.0, 0.5, 1.0]
