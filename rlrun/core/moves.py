"""The released names of `rlrun.core.transitions`."""

from rlrun.core.transitions import Reader, Transitions, by_step, transitions_of

__all__ = ["Moves", "Reader", "by_step", "moves_of"]
Moves, moves_of = Transitions, transitions_of
