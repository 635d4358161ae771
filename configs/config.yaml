# The default choice in each group. `rlrun train --cfg` prints every key with its value.
defaults:
  - _self_
  - env: take_cover
  - wrapper: none
  - runner: ppo
  - agent: policy
  - network: auto
  - experiment: none
