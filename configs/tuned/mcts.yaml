atari:
  agent:
    rollouts: 36
    horizon: 12
    replan_every: 3
    discount: 0.95
doom:
  agent:
    rollouts: 12
    horizon: 20
    policy_horizon: 8
    replan_every: 4
    batch_size: 4
