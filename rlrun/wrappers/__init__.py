"""Reward bonuses that learn beside the policy."""
