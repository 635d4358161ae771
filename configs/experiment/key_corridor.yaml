# @package _global_
# PPO with first visits on MiniGrid's KeyCorridorS3R3, as in docs/results.md.
defaults:
  - multi_room_n4

env:
  id: MiniGrid-KeyCorridorS3R3-v0
steps: 299_008
