steps: 512
schedule_steps: null
seed: 0
num_envs: 2
device: auto
threads: 1
workers: null
env_timeout: 30.0
run_dir: null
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
  _target_: rnd
  mode: add
  coef: 0.5
  gamma: 0.99
  obs_key: null
  features: 2
  lr: 0.001
  batch_size: 128
  train_fraction: 0.25
runner:
  _target_: ppo
  gamma: 0.99
  lr: 0.003
  rollout_steps: 64
  optimizer: muon
  epochs: 4
  batch_size: 128
  gae_lambda: 0.95
  clip: 0.2
  entropy_coef: 0.003
  value_coef: 0.5
  max_grad_norm: 0.5
  lr_final_fraction: 0.1
agent:
  _target_: policy
network:
  channels: []
  kernels: []
  strides: []
  hidden:
  - 4
  activation: tanh
  layer_norm: false
  shared: false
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
