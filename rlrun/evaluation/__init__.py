"""Playing a trained agent: the grid of scores, recordings, and `rlrun.load`."""
