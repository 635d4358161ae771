"""Which moves a world model trains on. R is the size of a batch."""

import numpy as np

from rlrun.core.records import Array

_REWEIGH_EVERY = 100  # gradient steps
_FLOOR = 0.15  # in mean losses: an easy move is still drawn now and then
_CEILING = 20.0  # in mean losses: a flash must not fill the batches
_LOST = 2.0  # in a batch's mean mendable losses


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

    def forget(self) -> None:
        self.losses = np.zeros(0, np.float32)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """[R] moves, and [R] weights under which a mean over them is one over all moves."""
        if not self._focus:
            return rng.choice(self._moves, count), np.ones(count, np.float32)
        if self._draws % _REWEIGH_EVERY == 0:
            self._odds = self._odds_of_moves()
            self._cumulative = self._odds.cumsum(dtype=np.float64)
        self._draws += 1
        drawn = np.searchsorted(self._cumulative, rng.random(count) * self._cumulative[-1])
        return self._moves[drawn], float(self._cumulative[-1]) / len(self._moves) / self._odds[drawn]

    def note(self, moves: Array, losses: Array, mendable: Array) -> Array:
        """Returns [R] bool: the rows that have lost track. Going on from there would teach a blur."""
        self.losses[moves] = mendable
        return losses > _LOST * mendable.mean()

    def _odds_of_moves(self) -> Array:
        """The next move counts too, so that a row meets a hard move from a prediction of its own."""
        known = self.losses[~np.isnan(self.losses)]
        mean = float(known.mean()) if known.any() else 1.0
        losses = np.nan_to_num(self.losses / mean, nan=1.0).clip(max=_CEILING)
        return (losses[self._moves] + losses[self._moves + self._stride] + _FLOOR) ** self._focus
