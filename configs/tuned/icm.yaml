all:
  wrapper:
    coef: 0.05
    gamma: 0.95
    scale_window: 1000
vectors: &vectors
  wrapper:
    gamma: 0.9
    scale_window: 500
    lr: 3.0e-3
    train_fraction: 1.0
teams: *vectors
doom:
  wrapper:
    coef: 0.03
    scale_window: null  # turning keeps some error for ever, and a window would blow that up
atari:
  wrapper:
    coef: 0.03
    gamma: 0.99
    scale_window: 5000
env MountainCarContinuous-v0: &reward_of_100
  wrapper:
    coef: 3.0
env MountainCar-v0: *reward_of_100
