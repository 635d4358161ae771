steps: 64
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
  _target_: gym
  simulated: false
  wrappers:
  - minigrid.wrappers.ImgObsWrapper
  sum_info: []
  uint8_images_only: false
  mask_from_observation: true
  id: MiniGrid-Empty-5x5-v0
  kwargs: {}
  max_steps: null
  noop_action: null
wrapper:
  _target_: 'none'
runner:
  _target_: ppo
  gamma: 0.99
  lr: 0.003
  rollout_steps: 16
  updates_per_log: 1
  optimizer: muon
  lr_final_fraction: 0.1
  max_grad_norm: 0.5
  gae_lambda: 0.95
  entropy_coef: 0.01
  value_coef: 0.5
  epochs: 4
  batch_size: 256
  clip: 0.2
  sequence_length: 32
agent:
  _target_: policy
network:
  channels:
  - 2
  - 2
  kernels:
  - 2
  - 2
  strides:
  - 1
  - 1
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
  noops: 0
eval:
  temps:
  - 1.0
  noops:
  - 0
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
  imagined: false
  imagined_every: 10
  stretches: 6
  temp: null
  noops: null
wandb:
  project: null
  entity: null
  mode: null
