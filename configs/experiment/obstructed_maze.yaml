# @package _global_
# PPO with first visits on MiniGrid's ObstructedMaze-2Dlh, as in docs/results.md.
defaults:
  - multi_room_n4

env:
  id: MiniGrid-ObstructedMaze-2Dlh-v0
steps: 2_999_296
