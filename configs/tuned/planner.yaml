atari:
  agent:
    rollouts: 36
    horizon: 12
    replan_every: 3
    discount: 0.95
    batch_size: 12
doom:
  agent:
    rollouts: 12
    horizon: 20
    replan_every: 4
    discount: 0.98
    batch_size: 12
