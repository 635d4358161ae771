"""Learning a model of the game, and a policy inside it."""
