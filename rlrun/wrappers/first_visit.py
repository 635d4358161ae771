"""Pays 1 for an observation that is new in its episode. R is the number of rows."""

import hashlib

import numpy as np

from rlrun.core.records import Array, EnvSpec
from rlrun.core.seeding import derive_rng
from rlrun.core.transitions import Transitions
from rlrun.wrappers.config import HashOptions
from rlrun.wrappers.episodic import EpisodicNovelty
from rlrun.wrappers.simhash import SimHash, Summary
from rlrun.wrappers.view import View


class Visits(EpisodicNovelty):
    """Reads the newest frame. Unless only equal ones count as the same, it keeps a summary's moments."""

    SAVED = ("_moments",)

    def __init__(self, options: HashOptions, spec: EnvSpec) -> None:
        super().__init__()
        self.view = View(options.observed_keys(spec), spec, newest_frame=True)
        part = self.view.part
        is_discrete = options.hash == "auto" and (part.binary or part.one_hot) and not options.radius
        self.is_exact = options.hash == "exact" or is_discrete
        self.summary = Summary(part, options.hash == "histogram")
        self._moments = None if self.is_exact else self.summary.moments

    def prepare(self, transitions: Transitions) -> None:
        if not self.is_exact:
            self.summary.fit(self.view.of(transitions.after))


class FirstVisit(Visits):
    """A code is a 64-bit hash, and a memory the episode's distinct codes."""

    def __init__(self, options: HashOptions, spec: EnvSpec, seed: int) -> None:
        super().__init__(options, spec)
        rng = derive_rng(seed, "hash")
        self._simhash = None if self.is_exact else SimHash(self.summary, options.hash_bits, rng)

    def codes(self, rows: Array) -> Array:
        keys = np.ascontiguousarray(self._simhash(rows) if self._simhash else rows)
        return np.frombuffer(b"".join(hashlib.sha1(key).digest()[:8] for key in keys), np.int64)

    def remembering(self, first: Array) -> Array:
        return np.array([first])

    def visit(self, memory: Array, codes: Array) -> tuple[Array, Array]:
        distinct, first_places = np.unique(np.concatenate([memory, codes]), return_index=True)
        is_first = np.zeros(len(memory) + len(codes))
        is_first[first_places] = 1
        return is_first[len(memory) :], distinct
