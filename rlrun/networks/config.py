from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from rlrun.config.parsing.options import Count, CountOrZero, NonNegative, Options, Role
from rlrun.core.errors import UsageError
from rlrun.core.records import ArraySpec, EnvSpec
from rlrun.system.pickled import module_named
from rlrun.system.user_code import attribute_of, split_reference

_MAX_LAYERS = 1000
_LEAST_SHARE_SEEN = 0.7


@dataclass(frozen=True, kw_only=True)
class NetworkConfig(Options):
    """Convolutions over each image, then dense layers over their output and the vectors together."""

    channels: list[Count] = field(default_factory=list)
    kernels: list[Count] = field(default_factory=list)
    strides: list[Count] = field(default_factory=list)
    residual_blocks: CountOrZero = 0  # after each convolution, whose stride then goes to a max-pool
    max_pool: bool = False  # one halves each convolution's output, and those of stride 1 are padded
    hidden: list[Count] = field(default_factory=list)
    activation: Literal["relu", "tanh"] = "relu"
    layer_norm: bool = False
    min_std: NonNegative = 0.0  # of a vector's component, so that one that rarely moves is not blown up
    background: NonNegative = 0.0  # the std at which the mean image stays in view; what moves has 1
    shared: bool = True  # otherwise the critic has an encoder of its own
    memory: Literal["lstm"] | None = None
    memory_size: Count = 64
    encoder: str | None = None  # the user's own module, in the place of the convolutions
    encoder_kwargs: dict[str, Any] = field(default_factory=dict)
    pickled: Annotated[dict[str, str], Role.RESUME] = field(default_factory=dict)  # what `__main__` defined

    def __post_init__(self) -> None:
        if not len(self.channels) == len(self.kernels) == len(self.strides):
            raise UsageError("network.channels, network.kernels and network.strides must be equally long.")
        if self.max_pool and self.residual_blocks:
            raise UsageError(
                "network.residual_blocks brings max-pools of its own. Set network.max_pool=false."
            )
        if len(self.hidden) + len(self.channels) * (1 + 2 * self.residual_blocks) > _MAX_LAYERS:
            raise UsageError(
                f"network.hidden, network.channels and network.residual_blocks make more than "
                f"{_MAX_LAYERS:,} layers."
            )

    def encoder_class(self) -> Any:
        """Imports the user's code."""
        (source, name), named_by = split_reference(self.encoder or ""), f"network.encoder={self.encoder}"
        if not (source and name):
            raise UsageError(f"{named_by} does not name a class. Write my_module:MyNet or my_net.py:MyNet.")
        return attribute_of(module_named(source, named_by, self.pickled), name, named_by)

    def feature_shapes(self, image: ArraySpec) -> list[tuple[int, ...]]:
        """[height, width, channels] of the padded image, and after each convolution."""
        (height, width, channels), (rows, columns) = image.shape, self.padding(image)
        return self._shapes_from((height + rows, width + columns, channels))

    def padding(self, image: ArraySpec) -> tuple[int, int]:
        """The rows and columns of zeros to add at the far edges, so that the strides reach every pixel."""
        if image.cropped or self.encoder or min(map(min, self._shapes_from(image.shape))) < 1:
            return 0, 0
        rows, columns = (
            next(more for more in itertools.count() if self._reaches(side + more) >= side)
            for side in image.shape[:2]
        )
        return rows, columns

    def _reaches(self, side: int) -> int:
        """How many of an image's first rows lie within what the convolutions read."""
        sides = [shape[0] for shape in self._shapes_from((side, side, 1))]
        reach = sides[-1]
        for before, kernel, stride in zip(sides[-2::-1], self.kernels[::-1], self.strides[::-1], strict=True):
            if self.max_pool:
                reach = min(2 * reach, (before - (1 if self.pads(stride) else kernel)) // stride + 1)
            span = (
                2 + kernel // 2 if self.residual_blocks else 1 + kernel // 2 if self.pads(stride) else kernel
            )
            reach = min((reach - 1) * stride + span, before)
        return reach

    def _shapes_from(self, shape: tuple[int, ...]) -> list[tuple[int, ...]]:
        shapes = [shape]
        for channels, kernel, stride in zip(self.channels, self.kernels, self.strides, strict=True):
            lost = 1 if self.pads(stride) else kernel
            sides = [(side - lost) // stride + 1 for side in shapes[-1][:2]]
            shapes.append((*((side + 1) // 2 if self.max_pool else side for side in sides), channels))
        return shapes

    def pads(self, stride: int) -> bool:
        return bool(self.residual_blocks) or (self.max_pool and stride == 1)

    def check(self, spec: EnvSpec) -> None:
        if self.encoder:
            self.encoder_class()
            return
        if self.encoder_kwargs:
            raise UsageError("network.encoder_kwargs are for your own module. Name it in network.encoder.")
        if self.channels and not spec.image_keys:
            raise UsageError(
                "This network is convolutional, but the env shows no image (a Box of at least 16×16). "
                "Use network=mlp."
            )
        for part in spec.observation.values():
            if part.is_image and min(map(min, self.feature_shapes(part))) < 1:
                height, width, _ = part.shape
                raise UsageError(
                    f"The env's {height}×{width} image is too small for network.kernels={self.kernels} with "
                    f"network.strides={self.strides}. "
                    f"Use network={'grid' if part.one_hot else 'small'}, or a larger image."
                )

    def warnings(self, spec: EnvSpec) -> list[str]:
        shares = {
            spec.observation[key].shape: self._share_seen(spec.observation[key]) for key in spec.image_keys
        }
        return [
            f"With network.kernels={self.kernels} and network.strides={self.strides}, the network sees "
            f"{share:.0%} of the env's {height}×{width} image. Use smaller strides."
            for (height, width, _), share in shares.items()
            if share < _LEAST_SHARE_SEEN and not self.encoder
        ]

    def _share_seen(self, image: ArraySpec) -> float:
        """A convolution leaves out what its strides jump over."""
        shapes, share = self.feature_shapes(image), 1.0
        for axis in (0, 1):
            seen = set(range(shapes[-1][axis]))
            for shape, kernel, stride in zip(
                shapes[-2::-1], self.kernels[::-1], self.strides[::-1], strict=True
            ):
                if self.pads(stride):
                    seen = set(range(shape[axis]))
                    continue
                if self.max_pool:
                    seen = {max(2 * place + offset, 0) for place in seen for offset in (-1, 0, 1)}
                starts = (place * stride for place in seen if place * stride + kernel <= shape[axis])
                seen = {start + offset for start in starts for offset in range(kernel)}
            share *= len(seen.intersection(range(image.shape[axis]))) / image.shape[axis]
        return share

    def estimate_floats(self, spec: EnvSpec) -> tuple[int, int]:
        """Roughly how many weights the policy has, and how many activations one sample has."""
        weights = activations = width = 0
        for part in spec.observation.values():
            # What a user's encoder costs is not known before it is built.
            shapes = self.feature_shapes(part) if part.is_image and not self.encoder else [part.shape]
            for before, after, kernel in zip(shapes, shapes[1:], self.kernels, strict=False):
                weights += (before[-1] + 2 * self.residual_blocks * after[-1]) * after[-1] * kernel**2
                if self.residual_blocks:
                    unpooled = before[0] * before[1] * after[-1]
                    activations += unpooled + 4 * self.residual_blocks * math.prod(after)
                elif self.max_pool:
                    activations += 4 * math.prod(after)
            activations += sum(map(math.prod, shapes))
            width += math.prod(shapes[-1])
        for size in self.hidden:
            weights += width * size
            activations += size
            width = size
        if self.memory:
            weights += 4 * self.memory_size * (width + self.memory_size)
            activations += 10 * self.memory_size
        towers = 1 if self.shared else 2
        return towers * weights, towers * activations
