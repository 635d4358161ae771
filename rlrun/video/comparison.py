"""Lays out a frame of a world model's video: simulated | real | difference."""

import math

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rlrun.core.records import Array
from rlrun.video.overlay import BACKGROUND, DIM, TEXT, Tally

FRAMES_PER_SECOND = 10
_IGNORED_DIFFERENCE = 10  # grey levels
_MIN_WIDTH = 320
_HEADER_HEIGHT = 56
_GAP = 8


def difference(first: Array, second: Array) -> Array:
    return (np.abs(first.astype(np.int16) - second) - _IGNORED_DIFFERENCE).clip(min=0).astype(np.uint8)


class Comparison:
    def __init__(self) -> None:
        self._font = ImageFont.load_default(size=17)

    def draw(self, simulated: Array, real: Array, simulated_tally: Tally, real_tally: Tally) -> Array:
        """From two uint8 [height, width, 3] pictures."""
        gap = Tally(simulated_tally.total - real_tally.total, simulated_tally.reward - real_tally.reward)
        panes = {
            f"simulated, step {real_tally.steps}": (simulated, simulated_tally),
            "real": (real, real_tally),
            "difference": (difference(simulated, real), gap),
        }
        factor = 2 * math.ceil(_MIN_WIDTH / 2 / real.shape[1])  # even, as H.264 needs
        height, width = (side * factor for side in real.shape[:2])
        canvas = Image.new("RGB", (3 * width + 2 * _GAP, _HEADER_HEIGHT + height), BACKGROUND)
        pen = ImageDraw.Draw(canvas)
        for place, (title, (picture, tally)) in enumerate(panes.items()):
            left = place * (width + _GAP)
            reward, total = (round(each, 2) + 0.0 for each in (tally.reward, tally.total))
            pen.text((left + _GAP, 6), title, DIM, self._font)
            pen.text((left + _GAP, 30), f"reward {reward:g}", TEXT, self._font)
            pen.text((left + width // 2, 30), f"cumulative {total:g}", TEXT, self._font)
            canvas.paste(Image.fromarray(picture.repeat(factor, 0).repeat(factor, 1)), (left, _HEADER_HEIGHT))
        return np.asarray(canvas)
