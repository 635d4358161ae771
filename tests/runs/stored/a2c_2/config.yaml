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
  id: Pendulum-v1
  kwargs: {}
  max_steps: null
  noop_action: null
wrapper:
  _target_: none
runner:
  _target_: a2c
  gamma: 0.99
  lr: 0.001
  rollout_steps: 16
  updates_per_log: 1
  optimizer: adam
  lr_final_fraction: 0.01
  max_grad_norm: 0.5
  gae_lambda: 1.0
  entropy_coef: 0.02
  value_coef: 0.5
agent:
  _target_: policy
network:
  channels: []
  kernels: []
  strides: []
  residual_blocks: 0
  hidden:
  - 4
  activation: tanh
  layer_norm: false
  shared: false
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
