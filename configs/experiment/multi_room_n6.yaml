# @package _global_
# PPO with first visits on MiniGrid's MultiRoom-N6, as in docs/results.md.
defaults:
  - multi_room_n4

env:
  id: MiniGrid-MultiRoom-N6-v0
steps: 199_680
