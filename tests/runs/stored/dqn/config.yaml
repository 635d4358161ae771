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
  id: CartPole-v1
  kwargs: {}
  max_steps: null
  noop_action: null
  vectorized: false
wrapper:
  _target_: 'none'
runner:
  _target_: dqn
  gamma: 0.99
  lr: 0.0015
  rollout_steps: 16
  updates_per_log: 1
  optimizer: muon
  lr_final_fraction: 0.02
  max_grad_norm: 10.0
  replay_size: 64
  replay_ratio: 4.0
  batch_size: 8
  n_step: 10
  learning_starts: 16
  weight_decay: 0.0
  hindsight: 0.0
  double_q: true
  target_every: 250
  tau: null
  epsilon_start: 1.0
  epsilon_final: 0.01
  epsilon_fraction: 0.2
  temperature: 0.0
  munchausen: 0.0
  atoms: null
  largest_return: 10.0
  prioritization: 0.0
  image_shift: 0
  resets: 0
  reset_keep: 0.5
  first_n_step: null
  first_gamma: null
  anneal_fraction: 0.25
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
  activation: tanh
  layer_norm: false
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
  temp: 0.001
  noops: 8
  target: null
  window: 24
eval:
  temps:
  - 0.001
  - 0.0
  - 0.01
  noops:
  - 8
  - 0
  epsilon: 0.0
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
