import torch
from torch import Tensor, nn

from rlrun.core.records import ArraySpec
from rlrun.networks.config import NetworkConfig
from rlrun.networks.encoders import Encoder
from rlrun.networks.layers import initialized

_IMAGE_NETWORK = {"channels": [16, 16], "kernels": [4, 4], "strides": [4, 2]}
_GRID_NETWORK = {"channels": [16], "kernels": [2], "strides": [1]}


class Embedding(nn.Module):
    """A small network from float [R, ...] to [R, features]: convolutional on images, dense on vectors."""

    def __init__(self, part: ArraySpec, hidden: list[int], features: int, generator: torch.Generator) -> None:
        super().__init__()
        convolutions = _GRID_NETWORK if part.one_hot else _IMAGE_NETWORK if part.is_image else {}
        config = NetworkConfig(hidden=hidden, **convolutions)  # type: ignore[arg-type]
        self.encoder = Encoder(config, {"obs": part}, generator)
        self.output = initialized(nn.Linear(self.encoder.size, features), generator)

    def forward(self, rows: Tensor) -> Tensor:
        return self.output(self.encoder([rows]))


def observation_embedding(
    part: ArraySpec, hidden: list[int], features: int, generator: torch.Generator
) -> Embedding:
    embedding = Embedding(part, hidden, features, generator)
    if not part.is_image:
        # Without biases, ReLUs give the same answer, scaled, all along a ray from the mean. In few
        # dimensions, a bonus could then not tell a far place from a near one.
        for layer in (each for each in embedding.encoder.dense if isinstance(each, nn.Linear)):
            nn.init.normal_(layer.bias, std=2 * layer.weight.norm(dim=1).mean().item(), generator=generator)
    return embedding


def plain_scale(part: ArraySpec) -> float:
    """Without normalisation, an image goes from 0 to 1 and a vector stays as it is."""
    return 1 / 255 if part.is_image and not part.binary else 1.0
