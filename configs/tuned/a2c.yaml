vectors: &vectors
  steps: 200_000
  num_envs: 16
  runner:
    optimizer: adam
    lr: 1.0e-3
    lr_final_fraction: 0.01
    entropy_coef: 0.02
    updates_per_log: 12
teams: *vectors
atari:
  num_envs: 16
  runner:
    optimizer: muon
    lr: 2.5e-3  # at twice this, Breakout is not learned
    gamma: 0.98
    gae_lambda: 0.85
    rollout_steps: 16
    entropy_coef: 0.01
    value_coef: 1.0
    updates_per_log: 4
pixels: &pixels
  num_envs: 16
  runner:
    optimizer: muon
    lr: 1.5e-3
    entropy_coef: 0.01
    updates_per_log: 12
grids: *pixels
doom:
  num_envs: 16
  runner:
    optimizer: muon
    lr: 1.5e-3
    entropy_coef: 0.03
    value_coef: 0.25
    updates_per_log: 12

env CartPole-v1:
  steps: 300_000
  runner:
    entropy_coef: 0.06  # a policy that never falls gets no signal, and drifts
