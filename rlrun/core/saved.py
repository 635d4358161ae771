"""Saving and loading from one list of attributes, so that the two cannot disagree."""

from collections.abc import Iterator
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from rlrun.core.records import State


class Saved:
    """`SAVED` adds to its bases' lists. An attribute that is None is left out.

    An entry is a dotted attribute, whose last name without its underscore is its key in a checkpoint.
    `key=attribute` gives another key, and `*attribute` puts that part's entries beside these.
    """

    SAVED: ClassVar[tuple[str, ...]] = ()

    def state_dict(self) -> State:
        state: State = {}
        for key, owner, name in self._saved_attributes():
            value = getattr(owner, name)
            if isinstance(value, np.random.Generator):
                value = value.bit_generator.state
            value = value.state_dict() if hasattr(value, "state_dict") else value
            state |= {key: value} if key else value
        return state

    def load_state_dict(self, state: State) -> None:
        for key, owner, name in self._saved_attributes():
            own, stored = getattr(owner, name), state[key] if key else state
            if isinstance(own, np.random.Generator):
                own.bit_generator.state = stored
            elif hasattr(own, "load_state_dict"):
                if stored is not None:  # an older format did not save it
                    own.load_state_dict(stored)
            elif hasattr(own, "detach"):
                own.detach().copy_(stored)
            else:
                setattr(owner, name, np.asarray(stored).copy() if isinstance(own, np.ndarray) else stored)

    def _saved_attributes(self) -> Iterator[tuple[str, Any, str]]:
        for entry in (entry for cls in type(self).__mro__[::-1] for entry in vars(cls).get("SAVED", ())):
            key, _, path = entry.lstrip("*").rpartition("=")
            *parents, name = path.split(".")
            if getattr(owner := reduce(getattr, parents, self), name) is not None:
                yield "" if entry[0] == "*" else key or name.lstrip("_"), owner, name
