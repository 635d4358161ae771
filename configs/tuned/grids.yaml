# Learning defaults for MiniGrid.
ppo:
  num_envs: 16
  runner:
    optimizer: muon
    lr: 3.0e-3
    rollout_steps: 64
    epochs: 4
    batch_size: 256
    entropy_coef: 0.01
