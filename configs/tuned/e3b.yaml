all:
  wrapper:
    gamma: 0.95  # it pays at every step, so with a longer horizon the agent avoids the goal
    scale_window: 2000
grids:
  wrapper:
    features: 128
    lr: 1.0e-4
    train_fraction: 0.1
doom:
  wrapper:
    lr: 3.0e-4
env MountainCarContinuous-v0: &reward_of_100
  wrapper:
    coef: 3.0
env MountainCar-v0: *reward_of_100
