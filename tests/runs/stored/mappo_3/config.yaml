steps: 64
schedule_steps: null
seed: 0
num_envs: 2
overlap: true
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
  _target_: pettingzoo
  simulated: false
  wrappers: []
  sum_info: []
  position: []
  cell_size: []
  uint8_images_only: false
  mask_from_observation: true
  pickled: {}
  id: mpe2.simple_spread_v4
  kwargs: {}
  team_reward: true
  agent_id: false
  use_state: true
wrapper:
  _target_: 'none'
runner:
  _target_: mappo
  gamma: 0.8
  lr: 0.006
  rollout_steps: 16
  updates_per_log: 1
  optimizer: muon
  lr_final_fraction: 0.02
  max_grad_norm: 0.5
  gae_lambda: 0.3
  entropy_coef: 0.05
  entropy_final_fraction: 0.0
  value_coef: 0.5
  epochs: 3
  batch_size: 1600
  clip: 0.2
  clip_final_fraction: 1.0
  sequence_length: 5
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
  - 4
  activation: relu
  layer_norm: true
  min_std: 0.0
  background: 0.0
  shared: false
  memory: lstm
  memory_size: 2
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
