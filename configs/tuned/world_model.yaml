vectors:
  steps: 10_000
  num_envs: 2
  runner:
    imagined_steps: 16_000
    model:
      updates: 400
      batch_size: 128
      lr: 3.0e-3
      past_actions: 0
pixels:
  steps: 50_000
  num_envs: 4
  runner:
    imagined_steps: 50_000
    model:
      updates: 1000
doom:
  steps: 40_000
  num_envs: 4
  runner:
    imagined_steps: 30_000
    rollout_fraction: 0.3  # the model invents no new threat, so a rollout soon shows an empty room
    model:
      updates: 1000
atari:
  steps: 100_000
  num_envs: 4
  runner:
    rounds: 20  # short ones, because the policy soon finds the flaws of any one model
    imagined_steps: 100_000
    imagined_envs: 64
    model:
      sprites: 16
      blocks: 2
      updates: 1200
      batch_size: 128
      weight_decay: 0.05
      focus: 1.0
