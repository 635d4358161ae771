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
  _target_: ppo
  gamma: 0.99
  lr: 0.1264
  rollout_steps: 16
  updates_per_log: 1
  optimizer: muon
  lr_final_fraction: 0.1
  max_grad_norm: 0.5
  gae_lambda: 0.95
  entropy_coef: 0.003
  entropy_final_fraction: 1.0
  value_coef: 0.5
  epochs: 3
  batch_size: 128
  clip: 0.2
  clip_final_fraction: 1.0
  sequence_length: 32
  hidden_critic: false
agent:
  _target_: policy
network:
  channels: []
  kernels: []
  strides: []
  residual_blocks: 0
  max_pool: false
  hidden:
  - 2
  - 2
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
