"""Which moves a world model trains on. R is the size of a batch."""

import numpy as np

from rlrun.core.records import Array

_REWEIGH_EVERY = 100  # gradient steps
_FLOOR = 0.15  # in mean losses: an easy move is still drawn now and then
_LOST = 2.0  # in mean losses


class Difficulty:
    """Remembers each move's last loss, and draws the hard ones more often.

    Most moves are straight flight, which is soon learned. The few bounces decide the game.
    """

    def __init__(self, focus: float, stride: int) -> None:
        self._focus, self._stride = focus, stride
        self.losses = np.zeros(0, np.float32)  # by a move's number; NaN if it was never trained on

    def choose_among(self, moves: Array) -> None:
        """Call before each round."""
        self._moves, self._draws = moves, 0
        if self._focus:
            unseen = np.full(moves[-1] + self._stride + 1 - len(self.losses), np.nan, np.float32)
            self.losses = np.concatenate([self.losses, unseen])

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        if not self._focus:
            return rng.choice(self._moves, count)
        if self._draws % _REWEIGH_EVERY == 0:
            self._cumulative = self._weights().cumsum(dtype=np.float64)
        self._draws += 1
        return self._moves[np.searchsorted(self._cumulative, rng.random(count) * self._cumulative[-1])]

    def note(self, moves: Array, losses: Array) -> Array:
        """Returns [R] bool: the rows that have lost track. Going on from there would teach a blur."""
        if not self._focus:
            return np.zeros(len(moves), bool)
        self.losses[moves] = losses
        return losses > _LOST * losses.mean()

    def _weights(self) -> Array:
        """The next move counts too, so that a row meets a hard move from a prediction of its own."""
        known = self.losses[~np.isnan(self.losses)]
        mean = float(known.mean()) if known.any() else 1.0
        losses = np.nan_to_num(self.losses / mean, nan=1.0)
        return (losses[self._moves] + losses[self._moves + self._stride] + _FLOOR) ** self._focus
