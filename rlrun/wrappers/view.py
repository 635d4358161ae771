from dataclasses import replace

import numpy as np

from rlrun.core.records import Array, ArraySpec, EnvSpec
from rlrun.core.transitions import Reader


class View:
    """What a bonus reads of an observation, as one array: an image, or vectors side by side."""

    def __init__(self, keys: list[str], spec: EnvSpec, newest_frame: bool) -> None:
        self._keys = keys
        parts = [spec.observation[key] for key in keys]
        binary = all(part.binary for part in parts)
        self._channels = 0
        self.part: ArraySpec
        if parts[0].is_image:
            self._channels = parts[0].frame_channels if newest_frame else parts[0].shape[-1]
            self.part = replace(parts[0], shape=(*parts[0].shape[:2], self._channels), frames=1)
        else:
            self.part = ArraySpec((sum(part.size for part in parts),), binary=binary)

    def of(self, read: Reader) -> Array:
        arrays = [read(key, self._channels) for key in self._keys]
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, -1)
