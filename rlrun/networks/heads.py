import torch
from torch import Tensor, nn

from rlrun.networks.layers import Affine, zeroed
from rlrun.networks.normalizers import RunningMoments


class ValueHead(nn.Module):
    """Predicts H values on a unit scale, whatever the rewards' size (PopArt, van Hasselt et al., 2016)."""

    _WINDOW = 50  # updates
    _MIN_STD = 1e-2

    def __init__(self, inputs: int, heads: int) -> None:
        super().__init__()
        self.linear = zeroed(nn.Linear(inputs, heads))
        self.moments = RunningMoments((heads,), self._WINDOW)

    def forward(self, features: Tensor) -> Tensor:
        """[R, H], on the unit scale."""
        return self.linear(features)

    def std(self) -> Tensor:
        return self.moments.variance.sqrt().clamp_(min=self._MIN_STD)

    def on_reward_scale(self) -> Affine:
        std = self.std()
        return Affine(self.linear.weight * std[:, None], self.moments.mean + self.linear.bias * std)

    def to_unit_scale(self, values: Tensor) -> Tensor:
        return (values - self.moments.mean) / self.std()

    @torch.no_grad()
    def rescale(self, returns: Tensor, predicted: Tensor, share: float = 1.0) -> None:
        """Follow the scale of [R, H] returns. Predictions stay, but for a `share` of their mean error.

        Gradient steps are sized to the returns' spread, and would crawl to a mean that is far beyond it.
        """
        before = self.on_reward_scale()
        self.moments.update(returns)
        self.linear.weight.copy_(before.weight / self.std()[:, None])
        self.linear.bias.copy_(self.to_unit_scale(before.bias + share * (returns - predicted).mean(0)))
