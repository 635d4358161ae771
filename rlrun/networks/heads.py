import torch
from torch import Tensor, nn

from rlrun.networks.encoders import zeroed
from rlrun.networks.normalizers import RunningMoments


class ValueHead(nn.Module):
    """Predicts H values on a unit scale, whatever the rewards' size (PopArt, van Hasselt et al., 2016)."""

    _WINDOW = 50  # updates
    _MIN_DEVIATION = 1e-2

    def __init__(self, inputs: int, heads: int) -> None:
        super().__init__()
        self.linear = zeroed(nn.Linear(inputs, heads))
        self.moments = RunningMoments((heads,), self._WINDOW)

    def weights(self, reward_scale: bool) -> tuple[Tensor, Tensor]:
        """The layer's weight and bias, for predictions on the unit scale or on the rewards'."""
        weight, bias = self.linear.weight, self.linear.bias
        if not reward_scale:
            return weight, bias
        return weight * self.deviation()[:, None], self.moments.mean + bias * self.deviation()

    def to_unit_scale(self, values: Tensor) -> Tensor:
        return (values - self.moments.mean) / self.deviation()

    @torch.no_grad()
    def rescale(self, returns: Tensor, predicted: Tensor, share: float = 1.0) -> None:
        """Follow the scale of [R, H] returns. On the rewards' scale, only a `share` of the mean error goes.

        Gradient steps are sized to the returns' spread, and would crawl to a mean that is far beyond it.
        """
        weight, bias = self.weights(reward_scale=True)
        self.moments.update(returns)
        self.linear.weight.copy_(weight / self.deviation()[:, None])
        self.linear.bias.copy_(self.to_unit_scale(bias + share * (returns - predicted).mean(0)))

    def deviation(self) -> Tensor:
        return self.moments.variance.sqrt().clamp_(min=self._MIN_DEVIATION)
