"""Parallel PettingZoo envs. N is the number of possible agents."""
