# Monte Carlo rollouts in copies of the game, with or without a trained policy.
_target_: planner
