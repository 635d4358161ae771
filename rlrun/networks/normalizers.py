"""Running statistics, and the input normalisers built on them. They are saved with their network."""

import torch
from torch import Tensor, nn

from rlrun.core.records import ArraySpec

_VECTOR_CLIP = 10.0
# In grey levels. Keeps a screen that has not changed yet from being blown up when it does.
_MIN_IMAGE_DEVIATION = 1.0


class RunningMoments(nn.Module):
    """The mean and variance of all samples so far, or of about the last `window` batches."""

    count: Tensor
    mean: Tensor
    variance: Tensor

    def __init__(self, shape: tuple[int, ...], window: float = float("inf")) -> None:
        super().__init__()
        self._window = window
        self.register_buffer("count", torch.zeros((), dtype=torch.int64))
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("variance", torch.ones(shape))

    @torch.no_grad()
    def update(self, samples: Tensor) -> None:
        """`samples` is [R, *shape]."""
        samples = samples.float()
        mean = samples.mean(0)
        variance = (samples - mean).square_().mean(0)
        self.count += len(samples)
        share = max(len(samples) / int(self.count), 1 / self._window)
        shift = mean - self.mean
        self.mean += share * shift
        self.variance.mul_(1 - share).add_(share * variance + share * (1 - share) * shift.square())


class VectorNormalizer(nn.Module):
    """[R, D] to zero mean and unit deviation in each component, clipped."""

    def __init__(self, spec: ArraySpec) -> None:
        super().__init__()
        self.moments = RunningMoments(spec.shape)

    def update(self, vectors: Tensor) -> None:
        self.moments.update(vectors)

    def forward(self, vectors: Tensor) -> Tensor:
        scale = (self.moments.variance + 1e-8).rsqrt_()
        return (vectors - self.moments.mean).mul_(scale).clamp_(-_VECTOR_CLIP, _VECTOR_CLIP)


class ImageNormalizer(nn.Module):
    """uint8 [R, height, width, channels], minus the mean image, over one deviation for all pixels.

    What never moves vanishes, and small moving things stand out. A deviation for each pixel would
    instead amplify the places where little happens.
    """

    _SAMPLES_PER_UPDATE = 128

    def __init__(self, spec: ArraySpec) -> None:
        super().__init__()
        self.moments = RunningMoments(spec.shape)

    def update(self, images: Tensor) -> None:
        # An odd stride visits every env when their number is a power of two.
        self.moments.update(images[:: len(images) // self._SAMPLES_PER_UPDATE | 1])

    def scale(self) -> Tensor:
        return self.moments.variance.mean().clamp_(min=_MIN_IMAGE_DEVIATION**2).rsqrt_()

    def centre(self, images: Tensor) -> Tensor:
        return images.float().sub_(self.moments.mean)

    def forward(self, images: Tensor) -> Tensor:
        return self.centre(images).mul_(self.scale())
