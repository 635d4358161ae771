# PPO inside a world model, over the settings of ppo.yaml.
vectors:
  runner:
    policy:
      rollout_steps: 32
      batch_size: 256
pixels: &pixels
  runner:
    policy:
      rollout_steps: 32
doom: *pixels
atari:
  runner:
    policy:
      rollout_steps: 32
      epochs: 2
