# Rock a car out of a valley.
_target_: gym
id: MountainCar-v0
noop_action: 1
