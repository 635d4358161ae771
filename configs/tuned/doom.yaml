# Learning defaults for Doom. `all` always applies; a runner's or wrapper's section applies with it.
all:
  steps: 150_000
ppo:
  runner:
    optimizer: muon
    lr: 5.0e-3
    gamma: 0.98
    gae_lambda: 0.9
    rollout_steps: 128
    epochs: 3
    entropy_coef: 0.001
    value_coef: 0.25
