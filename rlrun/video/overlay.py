"""Lays out a video frame: a header above the game, and on request a panel of the agent's thoughts."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rlrun.core.planning import Plan
from rlrun.core.records import ActionSpec, Array, EnvSpec, Observation
from rlrun.video.action_bars import bars_of_distribution, bars_of_plan

HEADER_HEIGHT = 32
PANEL_WIDTH = 288
_MIN_SIDE = 400
_MARGIN = 12
_LINE = 20
_MAX_FRAMES_SHOWN = 4
_MAX_NUMBERS_SHOWN = 12
BACKGROUND, TEXT, DIM = (22, 24, 29), (236, 238, 242), (140, 147, 160)
_GAIN, _LOSS, _BAR, _CHOSEN = (110, 220, 130), (255, 110, 100), (62, 78, 110), (70, 130, 220)
_REAL, _IMAGINED = (20, 135, 50), (200, 30, 30)


@dataclass(frozen=True)
class Thoughts:
    frames: list[Array]  # what the agent sees, oldest first, each [height, width, 3]
    vectors: list[Array]
    distribution: Array  # [A or 2 A]
    action: Array | None  # None once the episode is over
    value: float
    plan: Plan | None = None
    who: str = "the agent"


@dataclass(frozen=True)
class Tally:
    total: float = 0.0
    reward: float = 0.0  # the latest
    steps: int = 0

    def after(self, reward: float) -> "Tally":
        return Tally(self.total + reward, reward, self.steps + 1)


@dataclass(frozen=True)
class Banner:
    text: str
    imagined: bool


def seen_frames(spec: EnvSpec, observation: Observation, agent: int = 0) -> list[Array]:
    """An agent's first image in the first env as RGB frames, oldest first. Empty if it sees no image."""
    if not spec.image_keys:
        return []
    image, part = observation.arrays[spec.image_keys[0]][0, agent], spec.observation[spec.image_keys[0]]
    if part.one_hot:  # each category in a colour of its own
        palette = np.random.default_rng(0).integers(0, 128, (part.frame_channels, 3))
        return [(frame @ palette).clip(0, 255).astype(np.uint8) for frame in np.split(image, part.frames, 2)]
    image = image.clip(0, 255).astype(np.uint8)
    if part.frame_channels == 3:
        return list(np.split(image, part.frames, axis=2))
    return [np.repeat(image[:, :, channel, None], 3, axis=2) for channel in range(image.shape[2])]


class Overlay:
    def __init__(self, actions: ActionSpec) -> None:
        self._actions = actions
        self._large = ImageFont.load_default(size=18)
        self._small = ImageFont.load_default(size=13)
        self._size: tuple[int, int] | None = None

    def draw(
        self, picture: Array, tally: Tally, thoughts: Thoughts | None = None, banner: Banner | None = None
    ) -> Array:
        own = picture.shape[1], picture.shape[0]
        if self._size is None:
            # A whole factor keeps pixels crisp.
            factor = max(1, min(math.ceil(_MIN_SIDE / min(own)), 3 * _MIN_SIDE // max(own)))
            self._size = own[0] * factor, own[1] * factor
        width, height = (max(side, _MIN_SIDE) if thoughts else side for side in self._size)
        width = max(width, _MIN_SIDE)
        game_top = HEADER_HEIGHT * (2 if banner else 1)
        # H.264 needs even sides.
        size = _even(width + (PANEL_WIDTH if thoughts else 0)), _even(height + game_top)
        # Pillow draws only what lies around the game, since it is slow to take pixels in and give them back.
        is_bare = not thoughts and size == (self._size[0], self._size[1] + game_top)
        canvas = Image.new("RGB", (size[0], game_top) if is_bare else size, BACKGROUND)

        pen, middle = ImageDraw.Draw(canvas), HEADER_HEIGHT // 2
        total, reward, frame = tally.total, tally.reward, tally.steps
        colour = _GAIN if reward > 0 else _LOSS if reward < 0 else TEXT
        pen.text((_MARGIN, middle), f"return {_number(total)}", TEXT, self._large, "lm")
        pen.text((width * 0.39, middle), f"reward {_number(reward)}", colour, self._large, "lm")
        pen.text((width - _MARGIN, middle), f"frame {frame}", TEXT, self._large, "rm")
        if banner:
            pen.rectangle((0, HEADER_HEIGHT, size[0], game_top - 1), _IMAGINED if banner.imagined else _REAL)
            pen.text((_MARGIN, HEADER_HEIGHT + middle), banner.text, TEXT, self._large, "lm")
        if thoughts:
            pen.text((width + _MARGIN, middle), f"value {thoughts.value:.2f}", TEXT, self._large, "lm")
            top = self._draw_observation(canvas, pen, thoughts, width + _MARGIN, HEADER_HEIGHT)
            self._draw_actions(pen, thoughts, width + _MARGIN, top, canvas.height - _MARGIN)
        if own != self._size:
            picture = np.asarray(Image.fromarray(picture).resize(self._size, Image.Resampling.NEAREST))
        if is_bare:
            return np.concatenate([canvas, picture])
        pixels = np.array(canvas)
        pixels[game_top : game_top + len(picture), : picture.shape[1]] = picture
        return pixels

    def _draw_observation(
        self, canvas: Image.Image, pen: ImageDraw.ImageDraw, thoughts: Thoughts, left: int, top: int
    ) -> int:
        pen.text((left, top), f"{thoughts.who} sees", DIM, self._small)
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
            pen.text((left + place % 4 * 66, top + place // 4 * _LINE), text, TEXT, self._small)
        return top + math.ceil(len(numbers) / 4) * _LINE

    def _draw_actions(
        self, pen: ImageDraw.ImageDraw, thoughts: Thoughts, left: int, top: int, bottom: int
    ) -> None:
        if thoughts.plan:
            title, bars = bars_of_plan(self._actions, thoughts.plan)
        else:
            title, bars = bars_of_distribution(self._actions, thoughts.distribution, thoughts.action)
        pen.text((left, top), title, DIM, self._small)
        top += _LINE
        width = PANEL_WIDTH - 2 * _MARGIN
        line = max(14, min(_LINE, (bottom - top) // len(bars)))
        # When not all fit, show the longest.
        longest = np.argsort([bar.start - bar.end for bar in bars], kind="stable")
        for row, place in enumerate(sorted(longest[: max(1, (bottom - top) // line)])):
            bar, y = bars[place], top + row * line
            box = left + round(bar.start * width), y, left + round(bar.end * width), y + line - 3
            pen.rectangle(box, _CHOSEN if bar.chosen else _BAR)
            pen.text((left + 4, y + line / 2 - 1), bar.name, TEXT, self._small, "lm")
            pen.text((left + width - 4, y + line / 2 - 1), bar.text, TEXT, self._small, "rm")


def _even(side: int) -> int:
    return side + side % 2


def _number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
