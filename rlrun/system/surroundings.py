"""A process has one current folder and one set of global random generators. Each env gets its own."""

import os
import random
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

# NumPy's is always swapped, which costs next to nothing. These take microseconds.
SLOW_GENERATORS = ("random", "torch")
_numpy: Any = np.random  # its stubs lack the functions that swap the generator


class _Generator(NamedTuple):
    get_state: Callable[[], Any]
    set_state: Callable[[Any], Any]
    seed: Callable[[int], Any]


def _loaded_generators(names: Collection[str]) -> dict[str, _Generator]:
    found = {"random": _Generator(random.getstate, random.setstate, random.seed)} if "random" in names else {}
    if "torch" in names and (own := getattr(sys.modules.get("torch"), "default_generator", None)):
        found["torch"] = _Generator(own.get_state, own.set_state, own.manual_seed)
    return found


def _as_plain(state: Any) -> Any:
    return state if isinstance(state, tuple) else state.tolist()


class Surroundings:
    """Each `with` block finds them as the last one left them. Code outside the blocks notices nothing.

    The generators start from seed 0, so that whatever a constructor draws is the same in every copy.
    """

    def __init__(self, generators: Collection[str] = SLOW_GENERATORS) -> None:
        self.generators = generators
        self.follows_the_folder = True  # looking for a move costs a system call
        self._numpy = np.random.MT19937(0)
        self.folder: Path | None = None  # where the blocks have moved to, if they have
        self.seed(0)

    def seed(self, seed: int) -> None:
        """For the next block."""
        self._seed, self._is_seeded, self._states = seed, False, dict[str, Any]()

    def drawn_from(self) -> set[str]:
        """Those of the slow generators that have moved since `seed`."""
        untouched = Surroundings(self.generators)
        untouched.seed(self._seed)
        with untouched:
            pass
        before = untouched._states
        return {name for name, state in self._states.items() if _as_plain(state) != _as_plain(before[name])}

    def generator_states(self) -> tuple[Any, dict[str, Any]]:
        return self._numpy.state, dict(self._states)

    def load_generator_states(self, states: tuple[Any, dict[str, Any]]) -> None:
        (self._numpy.state, self._states), self._is_seeded = states, True

    def __enter__(self) -> None:
        self._outer_numpy = _numpy.get_bit_generator()
        _numpy.set_bit_generator(self._numpy)
        if not self._is_seeded:
            _numpy.seed(self._seed)
            self._is_seeded = True
        self._outer_states = {}
        if self.generators:
            for name, generator in _loaded_generators(self.generators).items():
                self._outer_states[name] = generator.get_state()
                generator.set_state(self._states[name]) if name in self._states else generator.seed(
                    self._seed
                )
        self._outer_folder = Path.cwd() if self.follows_the_folder or self.folder else None
        if self.folder:
            os.chdir(self.folder)

    def __exit__(self, *exception: object) -> None:
        _numpy.set_bit_generator(self._outer_numpy)
        if self.generators:
            for name, generator in _loaded_generators(self.generators).items():
                if name in self._outer_states:
                    self._states[name] = generator.get_state()
                    generator.set_state(self._outer_states[name])
                else:  # the block imported it, and what follows the import must not draw at random
                    generator.seed(0)
        if self._outer_folder:
            self.folder = None if (folder := Path.cwd()) == self._outer_folder else folder
            if self.folder:
                os.chdir(self._outer_folder)
