"""Named random streams. Nothing in rlrun draws from a global generator."""

import hashlib
from collections.abc import Iterable

import numpy as np

from rlrun.core.records import EnvSpec, EpisodeStart


def derive_seed(seed: int, *names: str | int) -> int:
    """A 31-bit seed, which every simulator accepts, for the consumer that `names` spells out."""
    text = "/".join(str(part) for part in (seed, *names))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=4).digest(), "little") >> 1


def derive_rng(seed: int, *names: str | int) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, *names))


class EpisodeSeeds:
    """The seeds of training episodes. Each follows from its env's index and its own number."""

    def __init__(self, seed: int, spec: EnvSpec, started: list[int], first_env: int = 0) -> None:
        """`first_env` is the index in the whole run of this batch's env 0."""
        self._seed, self._spec, self._first_env = seed, spec, first_env
        self.started = started  # how many episodes each env has begun
        self.upcoming = [self._upcoming(index) for index in range(len(started))]

    def take(self, indices: Iterable[int]) -> dict[int, EpisodeStart]:
        starts = {index: EpisodeStart(self.upcoming[index]) for index in indices}
        for index in starts:
            self.started[index] += 1
            self.upcoming[index] = self._upcoming(index)
        return starts

    def _upcoming(self, index: int) -> int:
        seed = derive_seed(self._seed, "training", self._first_env + index, self.started[index])
        return self._spec.allowed_seed(seed)
