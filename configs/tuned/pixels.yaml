# Learning defaults for other envs that show an image. `all` always applies; a runner's or wrapper's section applies with it.
all:
  steps: 200_000
ppo:
  runner:
    optimizer: muon
    lr: 6.0e-3
    gamma: 0.98
    gae_lambda: 0.9
    rollout_steps: 64
    epochs: 3
    entropy_coef: 0.003
    value_coef: 0.25
