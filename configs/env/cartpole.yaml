# @package _global_
# Balance a pole on a cart.
env:
  _target_: gym
  id: CartPole-v1
steps: 49152
