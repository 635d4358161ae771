# PPO inside a world model, over the settings of ppo.yaml.
vectors:
  runner:
    policy:
      rollout_steps: 32
      batch_size: 256
pixels:
  runner:
    policy:
      rollout_steps: 32
doom: &doom
  runner:
    policy:
      rollout_steps: 32
      lr: 2.0e-3
      entropy_coef: 0.02  # with less, it settles on the flaws of the first model
env take_cover: *doom
env defend_the_line: *doom
atari:
  runner:
    policy:
      rollout_steps: 32
      epochs: 2
