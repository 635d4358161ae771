# Learning defaults for envs that show no image.
ppo:
  runner:
    optimizer: muon
    lr: 3.0e-3
    rollout_steps: 64
    epochs: 4
    batch_size: 128
    entropy_coef: 0.003
