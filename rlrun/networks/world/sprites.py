"""Predicts the next frame of a game in which a few things move before a still background.

Each sprite is seen through a window that is centred on it. A ball then looks alike wherever it is, so its
flight and its bounces are learned once, and the empty part of the screen costs nothing.

R is the number of rows, N that of the sprites in all of them, P that of a window's pixels, and F that of a
frame's channels.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlrun.core.records import ArraySpec
from rlrun.networks.layers import initialized, zeroed
from rlrun.networks.world.config import ModelConfig
from rlrun.networks.world.scenery import WINDOW_PIXELS, Scenery, Sprites, add_at, gathered

_LEVELS_IN, _LEVELS_OUT = 64.0, 32.0  # grey levels to a unit
_ENTRY_GAIN = 4.0  # most of a window is empty
_TRACE = 4.0  # grey levels
_LARGE_ERROR = 100.0  # the root of a frame's summed squares: about that of a lost ball


class Glimpses(NamedTuple):
    sprites: Sprites
    features: Tensor  # [N, hidden]
    own: Tensor  # [N, P × F]: each sprite alone, less the background
    newest: Tensor  # uint8 [R, height, width, F]


class SpritePredictor(nn.Module):
    """One dense network moves every sprite. They learn of each other through the model's core."""

    def __init__(
        self, config: ModelConfig, part: ArraySpec, actions: int, generator: torch.Generator
    ) -> None:
        super().__init__()
        self._part, self._most = part, config.sprites
        self.summary_size = hidden = config.hidden
        self.scenery = Scenery(part)
        height, width, channels = part.shape
        drawn = WINDOW_PIXELS * part.frame_channels

        def linear(inputs: int, outputs: int, gain: float) -> nn.Linear:
            layer = initialized(nn.Linear(inputs, outputs), generator)
            layer.weight.detach().mul_(gain)
            return layer

        self.entry = linear(WINDOW_PIXELS * channels + drawn, hidden, _ENTRY_GAIN)
        self.places = nn.Parameter(torch.zeros(height + width, hidden))
        self.steering = linear(actions + 2, hidden, 0.5)
        self.stages = nn.ModuleList(
            nn.Sequential(*(_Residual(linear(hidden, hidden, 0.5)) for _ in range(config.blocks)))
            for _ in range(2)
        )
        self.to_core, self.from_core = linear(hidden, hidden, 0.5), linear(hidden, hidden, 0.3)
        self.widen = linear(hidden, 2 * hidden, 1.0)
        self.exit = nn.ModuleList(zeroed(nn.Linear(inputs, drawn)) for inputs in (hidden, 2 * hidden))

    def fit_scale(self, images: Tensor, following: Tensor) -> None:
        self.scenery.count_changes(images, following)

    def encode(self, images: Tensor, actions: Tensor) -> tuple[Tensor, Glimpses]:
        """From uint8 [R, height, width, channels] to [R, summary_size], and what `decode` needs."""
        (height, width, _), channels = self._part.shape, self._part.frame_channels
        sprites = self.scenery.find(images, self._most)
        background = self.scenery.background.repeat(1, 1, self._part.frames)
        windows = _windows(images, sprites.pixels)
        windows -= _windows(background[None], sprites.pixels - sprites.row[:, None] * (height * width))
        own = (windows[..., -channels:] * sprites.owned[..., None]).flatten(1)
        seen = torch.cat([windows.mul_(sprites.inside[..., None]).flatten(1), own], 1).mul_(1 / _LEVELS_IN)

        position = torch.stack([sprites.y / height, sprites.x / width], 1) * 4 - 2
        steering = self.steering(torch.cat([gathered(actions, sprites.row), position], 1))
        places = gathered(self.places, torch.stack([sprites.y, height + sprites.x])).sum(0)
        features = self.stages[0](functional.silu(self.entry(seen) + steering + places))
        summary = features.new_zeros(len(images), self.summary_size)
        summary = add_at(summary, sprites.row, functional.silu(self.to_core(features)))
        return summary, Glimpses(sprites, features, own, images[..., -channels:])

    def decode(self, core: Tensor, encoded: Glimpses) -> Tensor:
        """Float [R, height, width, F], in grey levels. Each sprite wipes itself out, and is drawn anew."""
        sprites, features, own, newest = encoded
        features = self.stages[1](features + gathered(self.from_core(core), sprites.row))
        features = functional.layer_norm(features, features.shape[1:])
        wiped = own * self.exit[0](features).sigmoid()
        drawn = self.exit[1](self.widen(features).relu_())
        channels = self._part.frame_channels
        changes = (drawn * _LEVELS_OUT - wiped).unflatten(1, (-1, channels)) * sprites.inside[..., None]
        numbers = sprites.pixels[..., None] * channels + torch.arange(channels, device=core.device)
        frames = add_at(newest.float().flatten(), numbers.flatten(), changes.flatten())
        return frames.view(newest.shape)

    def bounded(self, frames: Tensor) -> Tensor:
        """As bytes, without the faint traces that a window would leave behind."""
        background = self.scenery.background.float()
        return (
            functional.hardshrink(frames - background, _TRACE).add_(background).round_().clamp_(0, 255).byte()
        )

    def within_reach(self, images: Tensor, predicted: Tensor, real: Tensor) -> Tensor:
        """The real frames, without their changes beyond all windows: a serve, or a score's new digit."""
        newest = images[..., -self._part.frame_channels :]
        return newest.where(predicted == newest, real)

    def loss(self, predicted: Tensor, real: Tensor) -> Tensor:
        """[R]: a frame's summed squared error while that is small, and its root beyond, as for a flash."""
        squares = (predicted - real).square().sum((1, 2, 3))
        return 2 * (squares / _LARGE_ERROR**2 + 1).sqrt() - 2


class _Residual(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, features: Tensor) -> Tensor:
        return features + functional.silu(self.layer(features))


def _windows(images: Tensor, pixels: Tensor) -> Tensor:
    """From uint8 [R, height, width, channels] to float [N, P, channels]."""
    if images.shape[3] == 4:
        # The usual stack. Picking a pixel's four bytes as one word is quicker than copying each.
        return gathered(images.flatten().view(torch.int32), pixels)[..., None].view(torch.uint8).float()
    return gathered(images.flatten(0, 2), pixels).float()
