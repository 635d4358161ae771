# Balance a pole on a cart.
_target_: gym
id: CartPole-v1
