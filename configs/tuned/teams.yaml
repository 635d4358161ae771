# Learning defaults for teams that see no image.
ppo:
  steps: 307_200
  num_envs: 32
  network:
    memory_size: 32
  runner:
    optimizer: muon
    lr: 3.0e-3
    gae_lambda: 0.8  # team-mates' actions make long traces noisy
    rollout_steps: 32
    sequence_length: 16
    epochs: 4
    batch_size: 768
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
