"""Running statistics, and the input normalisers built on them. They are saved with their network."""

import math

import torch
from torch import Tensor, nn

from rlrun.core.records import ArraySpec

VECTOR_CLIP = 10.0
# In grey levels. Keeps a screen that has not changed yet from being blown up when it does.
_MIN_IMAGE_STD = 1.0
_IMAGES_PER_UPDATE = 64
_OUT_OF_RANGE = 1e16  # envs give the largest float for it, and its square would overflow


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
    def update(self, samples: Tensor, horizon: float = math.inf) -> None:
        """`samples` is [R, *shape]. With a `horizon`, about that many of the latest samples count."""
        samples = samples.float()
        mean = samples.mean(0)
        variance = (samples - mean).square_().mean(0)
        self.count += len(samples)
        share = (len(samples) / self.count).clamp_(min=max(1 / self._window, min(len(samples) / horizon, 1)))
        shift = mean - self.mean
        self.mean += share * shift
        self.variance.mul_(1 - share).add_(share * variance + share * (1 - share) * shift.square())


class Normalizer(nn.Module):
    """Centres and scales one part of an observation.

    A vector gets zero mean and unit std in each component, and is clipped. An image loses the mean
    image, so what never moves vanishes, and has one std for all its pixels: one for each would
    amplify the places where little happens. With a `background`, the mean image stays in view, with that
    std over its pixels: in a shifted image, nothing else shows where a maze's walls are.
    """

    def __init__(self, spec: ArraySpec, min_std: float = 0.0, background: float = 0.0) -> None:
        super().__init__()
        self._is_image, self._min_std, self._background = spec.is_image, min_std, background
        self.moments = RunningMoments(spec.shape)

    def update(self, rows: Tensor) -> None:
        stride = max(len(rows) // _IMAGES_PER_UPDATE, 1) if self._is_image else 1
        # Rows go env by env, so a stride that shares a factor with their number would skip some envs.
        while math.gcd(stride, len(rows)) > 1:
            stride += 1
        if not self._is_image:  # such a value counts as a usual one here, and is later clipped
            usual = rows.where(is_usual := rows.abs() < _OUT_OF_RANGE, 0).sum(0) / is_usual.sum(0).clamp_(
                min=1
            )
            rows = rows.where(is_usual, usual)
        self.moments.update(rows[::stride])

    def forward(self, rows: Tensor) -> Tensor:
        """[R, ...] to the same in float32."""
        rows = rows.to(torch.float32, copy=True)
        if self._is_image:  # in one pass, because a batch of images outgrows the cache
            scale, offset = self.of_images()
            return torch.addcmul(offset, rows, scale, out=rows)
        return rows.sub_(self.moments.mean).mul_(self.scale()).clamp_(-VECTOR_CLIP, VECTOR_CLIP)

    def of_images(self) -> tuple[Tensor, Tensor]:
        """The number that an image is multiplied by, and the image that is then added."""
        scale = self.scale()
        return scale, -scale * self.centre()

    def centre(self) -> Tensor:
        """What becomes 0."""
        mean = self.moments.mean
        if not (self._is_image and self._background):
            return mean
        contrast = mean - mean.mean()
        std = contrast.square().mean().clamp_(min=_MIN_IMAGE_STD**2).sqrt_()
        return mean - contrast * (self._background / (std * self.scale()))

    def scale(self) -> Tensor:
        if self._is_image:
            return self.moments.variance.mean().clamp_(min=_MIN_IMAGE_STD**2).rsqrt_()
        return (self.moments.variance + 1e-8).clamp_(min=self._min_std**2).rsqrt_()
