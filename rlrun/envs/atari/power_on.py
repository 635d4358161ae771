"""The console as it is switched on. Some games, such as Assault, start from its random numbers."""

import re
import struct

import numpy as np
from ale_py import ALEState

_LENGTH = struct.Struct("<i")
_CONSOLE_AT = 24  # bytes into a serialised state, where the console's own part begins with its length
_GENERATOR = re.compile(rb"(?:\d+ ){624}(\d+)")  # a Mersenne twister's words, and how many are used up


class PowerOn:
    """As loading the ROM with `system_random_seed`, which takes 100 ms where this takes one."""

    def __init__(self, state: ALEState) -> None:
        whole = state.serialize()
        generator = _GENERATOR.search(whole, _CONSOLE_AT + _LENGTH.size)
        assert generator, "ale-py has changed how it serialises a state"
        self._drawn = int(generator[1])
        self._head, self._tail = whole[:_CONSOLE_AT], whole[generator.end() :]
        self._middle = whole[_CONSOLE_AT + _LENGTH.size : generator.start() - _LENGTH.size]
        self._length_of_the_rest = _LENGTH.unpack_from(whole, _CONSOLE_AT)[0] - len(generator[0])

    def with_seed(self, seed: int) -> ALEState:
        twister = np.random.RandomState(seed)
        twister.bytes(4 * self._drawn)
        state = twister.get_state(legacy=False)["state"]
        text = " ".join(map(str, [*state["key"].tolist(), state["pos"]])).encode()
        console = _LENGTH.pack(self._length_of_the_rest + len(text))
        return ALEState(self._head + console + self._middle + _LENGTH.pack(len(text)) + text + self._tail)
