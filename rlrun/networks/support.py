"""Returns as a categorical distribution over fixed atoms (C51; Bellemare et al., 2017).

R is the number of rows, and K of atoms.
"""

import torch
from torch import Tensor, nn


class Support(nn.Module):
    """Evenly spaced atoms, from −`limit` to `limit`."""

    atoms: Tensor  # [K]

    def __init__(self, count: int, limit: float) -> None:
        super().__init__()
        self._limit, self._spacing = limit, 2 * limit / (count - 1)
        self.register_buffer("atoms", torch.linspace(-limit, limit, count), persistent=False)

    def mean(self, logits: Tensor) -> Tensor:
        """From [..., K] to [...]."""
        return logits.softmax(-1) @ self.atoms

    def backed_up(self, probabilities: Tensor, reward: Tensor, discount: Tensor) -> Tensor:
        """The [R, K] probabilities of `reward` + `discount` × Z, from those of Z. The other two are [R].

        A return between two atoms is shared between them, which keeps the mean. One beyond them is clipped.
        """
        last = len(self.atoms) - 1
        place = torch.addr((reward[:, None] + self._limit), discount, self.atoms).div_(self._spacing)
        place.clamp_(0, last)  # [R, K], in atoms from the first
        return (_scattered if probabilities.is_cpu else _spread_densely)(probabilities, place)


def _scattered(probabilities: Tensor, place: Tensor) -> Tensor:
    below = place.long().clamp_(0, probabilities.shape[1] - 2)
    upper_part = probabilities * (place - below)
    result = torch.zeros_like(probabilities).scatter_add_(1, below, probabilities - upper_part)
    return result.scatter_add_(1, below + 1, upper_part)


def _spread_densely(probabilities: Tensor, place: Tensor) -> Tensor:
    """The same for a GPU, where a scatter adds in no fixed order, and a run would not repeat."""
    distance = (place[..., None] - torch.arange(place.shape[1], device=place.device)).abs_()  # [R, K, K]
    return (probabilities[..., None] * (1 - distance).clamp_(min=0)).sum(1)
