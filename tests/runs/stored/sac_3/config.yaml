steps: 64
schedule_steps: null
seed: 0
num_envs: 2
overlap: false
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
  _target_: gym
  simulated: false
  wrappers: []
  sum_info: []
  position: []
  cell_size: []
  uint8_images_only: false
  mask_from_observation: true
  pickled: {}
  id: Pendulum-v1
  kwargs: {}
  max_steps: null
  noop_action: null
  vectorized: false
wrapper:
  _target_: 'none'
runner:
  _target_: sac
  gamma: 0.99
  lr: 0.001
  rollout_steps: 16
  updates_per_log: 1
  optimizer: adam
  lr_final_fraction: 0.3
  max_grad_norm: null
  replay_size: 64
  replay_ratio: 1.0
  batch_size: 8
  n_step: 1
  learning_starts: 16
  weight_decay: 0.0
  hindsight: 0.0
  critic_hidden:
  - 4
  atoms: null
  tau: 0.01
  clipped_double_q: true
  actor_every: 2
  initial_temperature: 0.01
  target_entropy: -1.0
  target_entropy_drop: 0.0
  normalize_rewards: true
agent:
  _target_: policy
network:
  channels: []
  kernels: []
  strides: []
  residual_blocks: 0
  max_pool: false
  hidden:
  - 4
  activation: relu
  layer_norm: true
  min_std: 0.0
  background: 0.0
  shared: false
  memory: null
  memory_size: 64
  encoder: null
  encoder_kwargs: {}
  pickled: {}
score:
  metric: return
  goal: max
  temp: 1.0
  noops: 0
  target: null
  window: 24
eval:
  temps:
  - 1.0
  noops:
  - 0
  epsilon: 0.0
  episodes: 2
  max_steps: 40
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
  bonus: true
  imagined: false
  imagined_every: 10
  stretches: 6
  temp: null
  noops: null
wandb:
  project: null
  entity: null
  mode: null
