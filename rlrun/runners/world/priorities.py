"""Which transitions a world model trains on. R is the size of a batch."""

import numpy as np

from rlrun.core.records import Array

_REWEIGH_EVERY = 100  # gradient steps
_FLOOR = 0.15  # in mean losses: an easy transition is still drawn now and then
_CEILING = 20.0  # in mean losses: a flash must not fill the batches
_LOST = 2.0  # in a batch's mean mendable losses


class Priorities:
    """Remembers each transition's last loss, and draws the hard ones more often.

    Most transitions are straight flight, which is soon learned. The few bounces decide the game.
    """

    def __init__(self, focus: float, stride: int) -> None:
        self._focus, self._stride = focus, stride
        self.losses = np.zeros(0, np.float32)  # by a transition's number; NaN if it was never trained on

    def choose_among(self, transitions: Array) -> None:
        """Call before each round."""
        self._transitions, self._draws = transitions, 0
        if self._focus:
            unseen = np.full(transitions[-1] + self._stride + 1 - len(self.losses), np.nan, np.float32)
            self.losses = np.concatenate([self.losses, unseen])

    def forget(self) -> None:
        self.losses = np.zeros(0, np.float32)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """[R] transitions, and [R] weights under which a mean over them is one over all transitions."""
        if not self._focus:
            return rng.choice(self._transitions, count), np.ones(count, np.float32)
        if self._draws % _REWEIGH_EVERY == 0:
            self._odds = self._odds_of_transitions()
            self._cumulative = self._odds.cumsum(dtype=np.float64)
        self._draws += 1
        drawn = np.searchsorted(self._cumulative, rng.random(count) * self._cumulative[-1])
        return self._transitions[drawn], float(self._cumulative[-1]) / len(self._transitions) / self._odds[
            drawn
        ]

    def note(self, transitions: Array, losses: Array, mendable: Array) -> Array:
        """Returns [R] bool: the rows that have lost track. Going on from there would teach a blur."""
        self.losses[transitions] = mendable
        return losses > _LOST * mendable.mean()

    def _odds_of_transitions(self) -> Array:
        """The next one counts too, so that a row meets a hard transition from a prediction of its own."""
        known = self.losses[~np.isnan(self.losses)]
        mean = float(known.mean()) if known.any() else 1.0
        losses = np.nan_to_num(self.losses / mean, nan=1.0).clip(max=_CEILING)
        return (losses[self._transitions] + losses[self._transitions + self._stride] + _FLOOR) ** self._focus
