# @package _global_
# Independent PPO with MAPPO's settings and memory, as in docs/results.md.
defaults:
  - simple_spread
  - override /runner: ppo
