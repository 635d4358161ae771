# Each file here holds one part's learning defaults, and this one those under every part.
# A block is for `all` envs, for a family, or for one `env LABEL`. The narrower block wins.
pixels:
  steps: 300_000
grids:
  steps: 299_008  # the most whole rollouts within 300,000
doom:
  steps: 150_000
atari:
  steps: 499_712  # the most whole rollouts within 500,000
  eval:
    episodes: 8
env simple_spread_v4:
  eval:
    episodes: 64
