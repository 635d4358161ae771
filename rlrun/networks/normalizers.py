"""Running statistics, and the input normalisers built on them. They are saved with their network."""

import math

import torch
from torch import Tensor, nn

from rlrun.core.masked import masked_moments
from rlrun.core.records import ArraySpec
from rlrun.core.reducer import REDUCER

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
    def update(self, samples: Tensor, valid: Tensor | None = None, horizon: float = math.inf) -> None:
        """`samples` is [*rows, *shape], and `valid` [*rows]. About the latest `horizon` samples count."""
        valid = samples.new_ones(len(samples), dtype=torch.bool) if valid is None else valid
        count, mean, variance = masked_moments(samples.float(), valid)
        self.count += count
        share = (count / self.count.float().clamp_(1, horizon)).clamp_(1 / self._window, 1) * (count > 0)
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

    # They follow from the moments, and are kept because acting reads them at every step.
    centre: Tensor  # what becomes 0
    scale: Tensor
    offset: Tensor  # −centre × scale

    def __init__(self, spec: ArraySpec, min_std: float = 0.0, background: float = 0.0) -> None:
        super().__init__()
        self._is_image, self._min_std, self._background = spec.is_image, min_std, background
        self.moments = RunningMoments(spec.shape)
        self._follow_the_moments()
        self.register_load_state_dict_post_hook(Normalizer._follow_the_moments)

    def update(self, rows: Tensor, valid: Tensor | None = None) -> None:
        stride = max(len(rows) // REDUCER.share(_IMAGES_PER_UPDATE), 1) if self._is_image else 1
        # Rows go env by env, so a stride that shares a factor with their number would skip some envs.
        while math.gcd(stride, len(rows)) > 1:
            stride += 1
        if not self._is_image:  # a value that is out of range counts as a usual one, and is later clipped
            is_usual = rows.abs() < _OUT_OF_RANGE
            rows = rows.where(is_usual, rows.where(is_usual, 0).sum(0) / is_usual.sum(0).clamp_(min=1))
        self.moments.update(rows[::stride], None if valid is None else valid[::stride])
        self._follow_the_moments()

    def forward(self, rows: Tensor) -> Tensor:
        """[R, ...] to the same in float32."""
        if self._is_image:  # in one pass, because a batch of images outgrows the cache
            rows = rows.to(torch.float32, copy=True)
            return torch.addcmul(self.offset, rows, self.scale, out=rows)
        return (rows - self.centre).mul_(self.scale).clamp_(-VECTOR_CLIP, VECTOR_CLIP)

    def _follow_the_moments(self, *_: object) -> None:
        centre, variance = self.moments.mean.clone(), self.moments.variance
        if not self._is_image:
            scale = (variance + 1e-8).clamp_(min=self._min_std**2).rsqrt_()
        else:
            scale = variance.mean().clamp_(min=_MIN_IMAGE_STD**2).rsqrt_()
            if self._background:
                contrast = centre - centre.mean()
                std = contrast.square().mean().clamp_(min=_MIN_IMAGE_STD**2).sqrt_()
                centre -= contrast * (self._background / (std * scale))
        for name, value in {"centre": centre, "scale": scale, "offset": -scale * centre}.items():
            self.register_buffer(name, value, persistent=False)
