# @package _global_
# take_cover_smirl_alone for twice the steps, as in docs/results.md.
defaults:
  - take_cover_smirl_alone
steps: 163_840
