doom:
  wrapper:
    gamma: 0.95
    hash: histogram  # in a first-person view, every small turn would be new
    radius: 0.85  # about a room
env MountainCarContinuous-v0: &reward_of_100
  wrapper:
    coef: 3.0
env MountainCar-v0: *reward_of_100
env my_way_home:  # a goal that is sometimes near would otherwise end the search for the far one
  wrapper:
    coef: 0.15
    coef_final_fraction: 0.1
