"""A strip under a video's frame, with the bonus of the latest steps."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rlrun.core.records import Array
from rlrun.video.overlay import BACKGROUND, DIM, TEXT

HEIGHT = 80
STEPS_SHOWN = 120
_MARGIN = 12
_LABELS = 26  # pixels above the bars
_EARLIER, _NEWEST = (200, 140, 40), (255, 225, 130)


class BonusTrace:
    def __init__(self) -> None:
        self._font = ImageFont.load_default(size=13)

    def under(self, frame: Array, bonuses: Sequence[float]) -> Array:
        """The scale takes in 0 and the whole episode so far."""
        width, shown = frame.shape[1], bonuses[-STEPS_SHOWN:]
        low, high = min(0, min(bonuses, default=0)), max(0, max(bonuses, default=0))
        strip = Image.new("RGB", (width, HEIGHT), BACKGROUND)
        pen, pitch = ImageDraw.Draw(strip), (width - 2 * _MARGIN) / STEPS_SHOWN
        zero, *tips = (
            HEIGHT - 6 - (HEIGHT - 6 - _LABELS) * (np.array([0, *shown]) - low) / (high - low or 1)
        ).tolist()
        for place, tip in enumerate(tips):
            left, colour = _MARGIN + place * pitch, _NEWEST if place == len(tips) - 1 else _EARLIER
            pen.rectangle((left, min(zero, tip), left + pitch - 1, max(zero, tip)), colour)
        pen.line((_MARGIN, zero, width - _MARGIN, zero), DIM)
        pen.text((_MARGIN, 6), f"bonus {shown[-1]:.3g}" if shown else "bonus", TEXT, self._font)
        pen.text((width - _MARGIN, 6), f"scale {low:.3g} to {high:.3g}", DIM, self._font, "ra")
        return np.concatenate([frame, np.asarray(strip)])
