steps: 160
schedule_steps: null
seed: 0
num_envs: 2
device: auto
threads: 1
workers: 0
env_timeout: 30.0
run_dir: null
init_from: null
name: null
tags: []
checkpoint_every: 50000
checkpoint_keep: 3
max_minutes: null
env:
  _target_: atari
  simulated: false
  game: pong
  protocol: fast
  frame_size: 24
  sticky_actions: 0.0
  frame_skip: 4
  max_pool: true
  frame_stack: 4
  grayscale: true
  noops: 30
  clip_rewards: true
  episodic_life: true
  max_steps: 40
wrapper:
  _target_: none
runner:
  _target_: world_model
  rounds: 1
  imagined_steps: 64
  imagined_envs: 2
  rollout_length: 8
  random_starts: true
  first_from_beginning: false
  hold_out_every: 10
  model:
    sprites: 16
    channels: 32
    blocks: 2
    hidden: 4
    past_actions: 3
    precision: auto
    updates: 2
    first_updates: 60
    batch_size: 8
    lr: 0.01
    weight_decay: 0.05
    focus: 1.0
    unroll: 4
  policy:
    _target_: ppo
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
    sequence_length: 32
agent:
  _target_: policy
network:
  channels:
  - 2
  kernels:
  - 4
  strides:
  - 4
  residual_blocks: 0
  hidden:
  - 4
  activation: relu
  layer_norm: true
  shared: true
  memory: null
  memory_size: 64
score:
  metric: return
  goal: max
  temp: 1.0
  noops: 30
eval:
  temps:
  - 1.0
  noops:
  - 30
  episodes: 2
  max_steps: 27000
  num_envs: 16
  seed: 0
  every: null
  ratios:
  - 0.25
  - 1.0
  stretches: 256
  reward_tolerance: 0.05
record:
  episodes: 0
  max_steps: 5000
  every: null
  format: mp4
  details: false
  imagined: false
  imagined_every: 10
  stretches: 6
  temp: null
  noops: null
wandb:
  project: null
  entity: null
  mode: null
