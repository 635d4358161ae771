"""Reward bonuses."""
