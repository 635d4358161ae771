"""Advantage actor-critic."""

from rlrun.core.forwarding import forwarded

__getattr__ = forwarded(A2C="rlrun.runners.a2c.learner")
