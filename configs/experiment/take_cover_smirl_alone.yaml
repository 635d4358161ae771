# @package _global_
# PPO on take_cover with SMiRL's bonus as the only reward, as in docs/results.md.
defaults:
  - take_cover
  - override /wrapper: smirl
steps: 81_920
wrapper:
  mode: replace
  gamma: 0.99
  normalize_bonus: true
  density: auto
  min_deviation: 0.01
  clip: 10.0
  augment_obs: false
