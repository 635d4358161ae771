# @package _global_
# A model of take_cover from random play, with no policy, as in docs/results.md.
defaults:
  - override /env: take_cover
  - override /runner: world_model
  - override /agent: random
steps: 40_000
num_envs: 4
runner:
  rounds: 1
  imagined_steps: 30_000
  rollout_length: 50
  rollout_fraction: 1.0
  hold_out_every: 10
  model:
    sprites: 0
    channels: 32
    blocks: 1
    hidden: 128
    past_actions: 3
    updates: 1000
    first_updates: 4000
    batch_size: 32
    lr: 1.0e-2
    weight_decay: 0.0
    focus: 0.0
    unroll: 4
  policy:  # used only with agent=policy
    optimizer: muon
    lr: 5.0e-3
    gamma: 0.98
    gae_lambda: 0.9
    rollout_steps: 32
    epochs: 3
    entropy_coef: 0.001
    value_coef: 0.25
eval:
  episodes: 8
