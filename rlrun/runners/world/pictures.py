"""What a state looks like. A model predicts what the agent sees, and cannot draw the game itself."""

import numpy as np
import torch

from rlrun.core.records import Array
from rlrun.networks.world.model import WorldModel
from rlrun.runners.world.model_states import ModelStates

_SIDE = 128
_MAX_BARS = 32
_REACH = 4.0  # deviations, from the middle to the edge


def picture_of(model: WorldModel, states: ModelStates, row: int) -> Array:
    """Uint8 [height, width, 3]: the first image's newest frame, or else a bar for each number."""
    spec = model.spec
    if spec.image_keys:
        channels = 3 if spec.observation[spec.image_keys[0]].frame_channels == 3 else 1
        return states.arrays[spec.image_keys[0]][row, ..., -channels:].repeat(3 // channels, 2)
    vectors = (
        model.standardised(key, torch.from_numpy(array[row]).to(model.device))
        for key, array in states.arrays.items()
    )
    return _bars(torch.cat(list(vectors))[:_MAX_BARS].cpu().numpy() / _REACH)


def _bars(amounts: Array) -> Array:
    picture, line = np.full((_SIDE, _SIDE, 3), 40, np.uint8), _SIDE // len(amounts)
    for place, amount in enumerate(amounts.clip(-1, 1).tolist()):
        left, right = sorted((_SIDE // 2, round((1 + amount) * _SIDE / 2)))
        picture[place * line + line // 4 : (place + 1) * line - line // 4, left : right + 1] = 220
    return picture
