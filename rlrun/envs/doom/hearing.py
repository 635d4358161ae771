"""What the agent hears: each ear's loudness in bands of pitch."""

import ctypes.util
import sys

import numpy as np

from rlrun.core.errors import UsageError
from rlrun.core.records import Array

BANDS = 16
# In hertz, evenly spaced in pitch. The game's sounds reach 5,500.
_EDGES = np.geomspace(100, 5500, BANDS + 1)
_SAMPLES_PER_SECOND = 44_100


def loudness(sound: Array) -> Array:
    """From [samples, 2] int16 to [2 × BANDS] float32, on a logarithmic scale."""
    power = np.square(np.abs(np.fft.rfft(sound, axis=0, norm="forward")))
    below = power.cumsum(0)[(_EDGES * len(sound) / _SAMPLES_PER_SECOND).astype(int)]
    return np.log1p(np.diff(below, axis=0)).astype(np.float32).ravel()


def check_openal(label: str) -> None:
    """Without it, the engine gives silence and no error."""
    if sys.platform == "linux" and not ctypes.util.find_library("openal"):
        raise UsageError(
            f"{label} is played with sound, which needs OpenAL. "
            "On Debian and Ubuntu: apt install libopenal1\n"
            "env.audio=false plays it in silence."
        )
