# Learning defaults for envs that show no image.
ppo:
  runner:
    optimizer: muon
    lr: 3.0e-3
    rollout_steps: 64
    epochs: 4
    batch_size: 128
    entropy_coef: 0.003
a2c:
  steps: 200_000
  num_envs: 16
  runner:
    optimizer: adam
    lr: 1.0e-3
    lr_final_fraction: 0.01
    entropy_coef: 0.02
    updates_per_log: 12
dqn:
  runner:
    optimizer: muon
    lr: 1.5e-3
    lr_final_fraction: 0.02
    batch_size: 256
    n_step: 10
    target_every: 250
    epsilon_final: 0.01
world_model:
  steps: 10_000
  num_envs: 2
  runner:
    imagined_steps: 16_000
    model:
      updates: 400
      batch_size: 128
      lr: 3.0e-3
      past_actions: 0
world_model/ppo:
  runner:
    policy:
      rollout_steps: 32
      batch_size: 256
