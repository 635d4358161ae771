"""Predicts an image's next frame. R is the number of rows.

Pixels are regrouped into cells of 4×4, whose pixels become channels. Nothing is thrown away, so a ball of
one pixel survives, and no convolution has to run at the image's full size.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlrun.core.records import ArraySpec
from rlrun.networks.layers import initialized, zeroed
from rlrun.networks.normalizers import RunningMoments
from rlrun.networks.world.config import ModelConfig

_CELL = 4
_FIRST_GATE_LOGIT = 2.0  # it starts by keeping most of the last frame
_SUMMARY_CHANNELS = 8
_MIN_STD = 16.0  # grey levels
_NEGLIGIBLE_ERROR = 0.01  # in deviations


class _Stage(nn.Module):
    def __init__(self, channels: int, blocks: int, generator: torch.Generator) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            initialized(nn.Conv2d(channels, channels, 3, padding=1), generator) for _ in range(blocks)
        )
        for weight in self.parameters():
            weight.detach().mul_(0.5 / math.sqrt(blocks))

    def forward(self, features: Tensor) -> Tensor:
        for layer in self.layers:
            features = features + layer(features).relu_()
        return features


class FramePredictor(nn.Module):
    """A U-Net over cells of 4 and of 8 pixels, around a dense core that the whole model shares."""

    def __init__(
        self, config: ModelConfig, part: ArraySpec, actions: int, generator: torch.Generator
    ) -> None:
        super().__init__()
        self._part = part
        fine, coarse = config.channels, config.channels * 4 // 3
        self._grid = height, width = [math.ceil(side / (2 * _CELL)) for side in part.shape[:2]]
        self.summary_size = height * width * _SUMMARY_CHANNELS
        self.moments = RunningMoments((*part.shape[:2], part.frame_channels))

        def convolution(inputs: int, outputs: int, size: int = 1) -> nn.Conv2d:
            return initialized(nn.Conv2d(inputs, outputs, size, stride=size), generator)

        self.entry = convolution(_CELL**2 * part.shape[2], fine)
        self.places = nn.Parameter(torch.zeros(2 * height, 2 * width, fine))
        self.steering = initialized(nn.Linear(actions, fine + coarse), generator)
        self.down, self.up = convolution(fine, coarse, 2), convolution(coarse, 4 * fine)
        self.stages = nn.ModuleList(
            _Stage(channels, config.blocks, generator) for channels in (fine, coarse, coarse, fine)
        )
        self.summarize = convolution(coarse, _SUMMARY_CHANNELS)
        self.from_core = initialized(nn.Linear(config.hidden, self.summary_size + coarse), generator)
        self.spread = convolution(_SUMMARY_CHANNELS, coarse)
        self.exit = zeroed(nn.Conv2d(fine, 2 * _CELL**2 * part.frame_channels, 1))
        self.exit.get_parameter("bias").detach().chunk(2)[0].fill_(_FIRST_GATE_LOGIT)
        for layer in (self.steering, self.from_core, self.up):
            layer.weight.detach().mul_(0.3)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def fit_scale(self, images: Tensor, following: Tensor) -> None:
        self.moments.update(following)

    def encode(self, images: Tensor, actions: Tensor) -> tuple[Tensor, list[Tensor]]:
        """From uint8 [R, height, width, channels] to [R, summary_size], and what `decode` needs."""
        # Whole grey levels are exact in bfloat16, and bytes are the cheapest to regroup.
        background = self._as_cells(self._background().repeat(1, 1, 1, self._part.frames))
        levels = self._as_cells(images).to(actions.dtype).sub_(background.to(actions.dtype))
        last = levels.unflatten(3, (_CELL**2, -1))[..., -self._part.frame_channels :].flatten(3)
        last = last.to(torch.float32, copy=True)
        cells = levels.mul_(1 / self._deviation()).permute(0, 3, 1, 2)
        steering = self.steering(actions)[:, :, None, None]
        fine = self.entry(cells)
        fine = fine + (self.places.permute(2, 0, 1).to(fine.dtype) + steering[:, : fine.shape[1]])
        fine = self.stages[0](fine.relu_())
        coarse = self.stages[1]((self.down(fine) + steering[:, fine.shape[1] :]).relu_())
        summary = self.summarize(coarse).permute(0, 2, 3, 1).flatten(1)
        return summary, [last, fine, coarse]

    def decode(self, core: Tensor, encoded: list[Tensor]) -> Tensor:
        """Float [R, height, width, a frame's channels], in grey levels."""
        last, fine, coarse = encoded
        by_place, everywhere = self.from_core(core).tensor_split([self.summary_size], 1)
        by_place = by_place.reshape(len(core), *self._grid, -1).permute(0, 3, 1, 2)
        coarse = self.stages[2](coarse + (self.spread(by_place) + everywhere[:, :, None, None]))
        fine = self.stages[3](fine + _unfolded(self.up(coarse).permute(0, 2, 3, 1), 2).permute(0, 3, 1, 2))
        kept, added = self.exit(fine).permute(0, 2, 3, 1).float().chunk(2, 3)
        # A gate wipes out a sprite, or copies it, exactly. A sum would leave a trail that grows.
        cells = torch.addcmul(added * self._deviation(), kept.sigmoid(), last)
        height, width, _ = self._part.shape
        return _unfolded(cells, _CELL)[:, :height, :width] + self._background()

    def bounded(self, frames: Tensor) -> Tensor:
        return frames.round().clamp_(0, 255).byte()

    def loss(self, predicted: Tensor, real: Tensor) -> Tensor:
        """[R]: each frame's root mean square error.

        Within a frame the error is squared, so a ball whose place is uncertain blurs, and can be sharpened
        later. An absolute error, or a root for each patch, would pay the model to wipe it out. Between
        frames it is not, so that a flash does not outweigh a whole batch.
        """
        errors = ((predicted - real) / self._deviation()).square().mean((1, 2, 3))
        return (errors + _NEGLIGIBLE_ERROR**2).sqrt()

    def _background(self) -> Tensor:
        return self.moments.mean.round()

    def _deviation(self) -> Tensor:
        return self.moments.variance.mean().sqrt().clamp(min=_MIN_STD)

    def _as_cells(self, images: Tensor) -> Tensor:
        """[R, height, width, channels] to [R, height / 4, width / 4, 16 × channels]."""
        rows, columns = (2 * side for side in self._grid)
        missing = rows * _CELL - images.shape[1], columns * _CELL - images.shape[2]
        if any(missing):
            images = functional.pad(images, (0, 0, 0, missing[1], 0, missing[0]))
        cells = images.reshape(len(images), rows, _CELL, columns, -1).transpose(2, 3)
        return cells.reshape(len(images), rows, columns, -1)


def _unfolded(cells: Tensor, side: int) -> Tensor:
    """[R, height, width, side² × channels] to [R, height × side, width × side, channels]."""
    count, height, width, _ = cells.shape
    pixels = cells.reshape(count, height, width, side, -1).transpose(2, 3)
    return pixels.reshape(count, height * side, width * side, -1)
