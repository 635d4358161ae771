# @package _global_
# PPO with an LSTM on Recall, as in docs/results.md.
defaults:
  - recall
network:
  memory: lstm
