import torch
from torch import Tensor, nn

from rlrun.networks.normalizers import RunningMoments


def zeroed_linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class ValueHead(nn.Module):
    """Predicts H values on a unit scale, whatever the rewards' size (PopArt, van Hasselt et al., 2016)."""

    _WINDOW = 50  # updates
    _MIN_DEVIATION = 1e-2

    def __init__(self, inputs: int, heads: int) -> None:
        super().__init__()
        self.linear = zeroed_linear(inputs, heads)
        self.moments = RunningMoments((heads,), self._WINDOW)

    def forward(self, features: Tensor) -> Tensor:
        return self.linear(features)

    def to_unit_scale(self, values: Tensor) -> Tensor:
        return (values - self.moments.mean) / self._deviation()

    def to_reward_scale(self, values: Tensor) -> Tensor:
        return torch.addcmul(self.moments.mean, values, self._deviation())

    @torch.no_grad()
    def rescale(self, returns: Tensor) -> None:
        """Follow the scale of [R, H] returns. Once fitted, this changes no prediction on the reward scale."""
        fitted, deviation = bool(self.moments.count), self._deviation()
        bias = self.to_reward_scale(self.linear.bias)
        self.moments.update(returns)
        if fitted:
            self.linear.weight *= (deviation / self._deviation())[:, None]
            self.linear.bias.copy_(self.to_unit_scale(bias))

    def _deviation(self) -> Tensor:
        return self.moments.variance.sqrt().clamp_(min=self._MIN_DEVIATION)
