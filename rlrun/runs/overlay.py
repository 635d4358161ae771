"""Lays out a video frame: a header above the game, and on request a panel of the agent's thoughts."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rlrun.core.records import ActionSpec, Array, ArraySpec

HEADER_HEIGHT = 32
PANEL_WIDTH = 288
_MIN_SIDE = 400
_MARGIN = 12
_LINE = 20
_MAX_FRAMES_SHOWN = 4
_MAX_NUMBERS_SHOWN = 12
_BACKGROUND, _TEXT, _DIM = (22, 24, 29), (236, 238, 242), (140, 147, 160)
_GAIN, _LOSS, _BAR, _CHOSEN = (110, 220, 130), (255, 110, 100), (62, 78, 110), (70, 130, 220)


@dataclass(frozen=True)
class Thoughts:
    frames: list[Array]  # what the agent sees, oldest first, each [height, width, 3]
    vectors: list[Array]
    distribution: Array  # [A or 2 A]
    action: Array | None  # None once the episode is over
    value: float


@dataclass(frozen=True)
class _Bar:
    start: float  # as shares of the panel's width
    end: float
    text: str
    chosen: bool


def unstacked(image: Array, spec: ArraySpec) -> list[Array]:
    """An observed [height, width, channels] image as RGB frames, oldest first."""
    if spec.frame_channels == 3:
        return list(np.split(image, spec.frames, axis=2))
    return [np.repeat(image[:, :, channel, None], 3, axis=2) for channel in range(image.shape[2])]


class Overlay:
    def __init__(self, actions: ActionSpec) -> None:
        self._actions = actions
        self._large = ImageFont.load_default(size=18)
        self._small = ImageFont.load_default(size=13)
        self._size: tuple[int, int] | None = None

    def draw(
        self, picture: Array, total: float, reward: float, frame: int, thoughts: Thoughts | None
    ) -> Array:
        game = Image.fromarray(picture)
        if self._size is None:
            # A whole factor keeps pixels crisp.
            factor = max(1, min(math.ceil(_MIN_SIDE / min(game.size)), 3 * _MIN_SIDE // max(game.size)))
            self._size = game.width * factor, game.height * factor
        width, height = (max(side, _MIN_SIDE) if thoughts else side for side in self._size)
        width = max(width, _MIN_SIDE)
        # H.264 needs even sides.
        size = _even(width + (PANEL_WIDTH if thoughts else 0)), _even(height + HEADER_HEIGHT)
        canvas = Image.new("RGB", size, _BACKGROUND)
        canvas.paste(game.resize(self._size, Image.Resampling.NEAREST), (0, HEADER_HEIGHT))

        pen, middle = ImageDraw.Draw(canvas), HEADER_HEIGHT // 2
        colour = _GAIN if reward > 0 else _LOSS if reward < 0 else _TEXT
        pen.text((_MARGIN, middle), f"return {_number(total)}", _TEXT, self._large, "lm")
        pen.text((width * 0.39, middle), f"reward {_number(reward)}", colour, self._large, "lm")
        pen.text((width - _MARGIN, middle), f"frame {frame}", _TEXT, self._large, "rm")
        if thoughts:
            pen.text((width + _MARGIN, middle), f"value {thoughts.value:.2f}", _TEXT, self._large, "lm")
            top = self._draw_observation(canvas, pen, thoughts, width + _MARGIN, HEADER_HEIGHT)
            self._draw_actions(pen, thoughts, width + _MARGIN, top, canvas.height - _MARGIN)
        return np.asarray(canvas)

    def _draw_observation(
        self, canvas: Image.Image, pen: ImageDraw.ImageDraw, thoughts: Thoughts, left: int, top: int
    ) -> int:
        pen.text((left, top), "the agent sees", _DIM, self._small)
        top += _LINE
        frames = thoughts.frames[-_MAX_FRAMES_SHOWN:]
        for place, frame in enumerate(frames):
            scale = 128 / max(frame.shape[:2])
            size = max(1, round(frame.shape[1] * scale)), max(1, round(frame.shape[0] * scale))
            tile = Image.fromarray(frame).resize(size, Image.Resampling.NEAREST)
            canvas.paste(tile, (left + place % 2 * 136, top + place // 2 * (size[1] + 8)))
        if frames:
            top += math.ceil(len(frames) / 2) * (size[1] + 8)
        numbers = [
            f"{number:.2f}" for vector in thoughts.vectors for number in vector[: _MAX_NUMBERS_SHOWN + 1]
        ]
        if len(numbers) > _MAX_NUMBERS_SHOWN:
            numbers[_MAX_NUMBERS_SHOWN - 1 :] = ["..."]
        for place, text in enumerate(numbers):
            pen.text((left + place % 4 * 66, top + place // 4 * _LINE), text, _TEXT, self._small)
        return top + math.ceil(len(numbers) / 4) * _LINE

    def _draw_actions(
        self, pen: ImageDraw.ImageDraw, thoughts: Thoughts, left: int, top: int, bottom: int
    ) -> None:
        continuous = self._actions.continuous
        pen.text(
            (left, top), "actions, from -1 to 1" if continuous else "action probabilities", _DIM, self._small
        )
        top += _LINE
        width, bars = PANEL_WIDTH - 2 * _MARGIN, (self._amounts if continuous else self._options)(thoughts)
        line = max(14, min(_LINE, (bottom - top) // len(bars)))
        # When not all fit, show the longest.
        longest = np.argsort([bar.start - bar.end for bar in bars], kind="stable")
        for row, place in enumerate(sorted(longest[: max(1, (bottom - top) // line)])):
            bar, y = bars[place], top + row * line
            box = left + round(bar.start * width), y, left + round(bar.end * width), y + line - 3
            pen.rectangle(box, _CHOSEN if bar.chosen else _BAR)
            pen.text((left + 4, y + line / 2 - 1), self._actions.names[place], _TEXT, self._small, "lm")
            pen.text((left + width - 4, y + line / 2 - 1), bar.text, _TEXT, self._small, "rm")

    def _options(self, thoughts: Thoughts) -> list[_Bar]:
        chosen = [] if thoughts.action is None else self._actions.columns(thoughts.action)[0].tolist()
        return [
            _Bar(0, probability, f"{probability:.2f}", place in chosen)
            for place, probability in enumerate(thoughts.distribution)
        ]

    def _amounts(self, thoughts: Thoughts) -> list[_Bar]:
        """From the middle to the amount that was drawn."""
        means, deviations = np.split(thoughts.distribution, 2)
        amounts = (means if thoughts.action is None else thoughts.action).clip(-1, 1)
        return [
            _Bar(
                (1 + min(amount, 0)) / 2,
                (1 + max(amount, 0)) / 2,
                f"{amount:+.2f} (mean {mean:+.2f}, sd {deviation:.2f})",
                thoughts.action is not None,
            )
            for amount, mean, deviation in zip(amounts, means, deviations, strict=True)
        ]


def _even(side: int) -> int:
    return side + side % 2


def _number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
