all:
  wrapper:
    scale_window: 20_000
vectors: &vectors
  wrapper:
    gamma: 0.9
    scale_window: 500
    lr: 3.0e-3
    train_fraction: 1.0
teams: *vectors
doom:
  wrapper:
    gamma: 0.95
    scale_window: 2000
    hash: histogram
    hash_bits: 14
atari:
  wrapper:
    coef: 0.03
    scale_window: 5000
env MountainCarContinuous-v0: &reward_of_100
  wrapper:
    coef: 3.0
env MountainCar-v0: *reward_of_100
