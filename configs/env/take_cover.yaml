# @package _global_
# Doom: sidestep the fireballs.
env:
  _target_: doom
  scenario: take_cover
score:
  metric: info/deaths
