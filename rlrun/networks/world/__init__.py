"""The network that predicts a game."""
