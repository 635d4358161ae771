steps: 256
schedule_steps: null
seed: 0
num_envs: 2
device: auto
threads: 1
workers: null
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
  id: CartPole-v1
  kwargs: {}
  max_steps: null
  noop_action: null
wrapper:
  _target_: icm
  mode: replace
  coef: 0.5
  gamma: 0.99
  obs_key: null
  normalize_bonus: true
  features: 2
  lr: 0.0001
  batch_size: 8
  normalize_obs: true
  train_fraction: 0.25
  history: 32
  update_every: 16
runner:
  _target_: dqn
  gamma: 0.99
  lr: 0.0015
  rollout_steps: 4
  updates_per_log: 32
  optimizer: muon
  lr_final_fraction: 0.1
  max_grad_norm: 10.0
  replay_size: 128
  replay_ratio: 4.0
  batch_size: 16
  n_step: 5
  learning_starts: 64
  target_every: 250
  epsilon_start: 1.0
  epsilon_final: 0.02
  epsilon_fraction: 0.2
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
  temp: 0.0
  noops: 8
eval:
  temps:
  - 0.0
  - 1.0
  noops:
  - 8
  - 0
  episodes: 3
  max_steps: 27000
  num_envs: 16
  seed: 0
  every: null
record:
  episodes: 0
  max_steps: 5000
  every: null
  format: mp4
  details: false
  temp: null
  noops: null
