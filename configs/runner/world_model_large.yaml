# The world model with a larger network and more training, for a GPU.
defaults: [world_model]
imagined_steps: 500_000
imagined_envs: 128
model:
  channels: 128
  blocks: 3
  hidden: 512
  batch_size: 64
  updates: 5000
  lr: 3.0e-3
