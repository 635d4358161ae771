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
env my_way_home:  # a step is short, and much like the one before
  wrapper:
    gamma: 0.985
    scale_window: 8000
    train_fraction: 0.06
env MountainCarContinuous-v0: &reward_of_100
  wrapper:
    coef: 3.0
env MountainCar-v0: *reward_of_100
