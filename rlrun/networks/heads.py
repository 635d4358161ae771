import torch
from torch import Tensor, nn

from rlrun.core.masked import largest_size, masked_moments
from rlrun.networks.layers import Affine, zeroed
from rlrun.networks.normalizers import RunningMoments


class ValueHead(nn.Module):
    """Predicts H values on a unit scale, whatever the rewards' size (PopArt, van Hasselt et al., 2016)."""

    _WINDOW = 50  # updates
    _MIN_STD = 1e-2  # in units
    _SMALL_REWARD = 0.1

    def __init__(self, inputs: int, heads: int) -> None:
        super().__init__()
        self.linear = zeroed(nn.Linear(inputs, heads))
        self.moments = RunningMoments((heads,), self._WINDOW)
        self._largest_reward = 0.0

    @property
    def unit(self) -> float:
        """Of each constant that is a value: 1, or the largest reward where all so far are small."""
        return self._largest_reward if 0 < self._largest_reward < self._SMALL_REWARD else 1.0

    def follow_rewards(self, rewards: Tensor) -> None:
        if (largest := largest_size(rewards)) > self._largest_reward:
            self._largest_reward = largest
            self.moments.variance.copy_(self.moments.variance.where(self.moments.count > 0, self.unit**2))

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self._largest_reward, dtype=torch.float64)

    def set_extra_state(self, state: Tensor) -> None:
        self._largest_reward = float(state)

    def forward(self, features: Tensor) -> Tensor:
        """[R, H], on the unit scale."""
        return self.linear(features)

    def std(self) -> Tensor:
        return self.moments.variance.sqrt().clamp_(min=self._MIN_STD * self.unit)

    def on_reward_scale(self) -> Affine:
        std = self.std()
        return Affine(self.linear.weight * std[:, None], self.moments.mean + self.linear.bias * std)

    def to_unit_scale(self, values: Tensor) -> Tensor:
        return (values - self.moments.mean) / self.std()

    @torch.no_grad()
    def rescale(self, returns: Tensor, predicted: Tensor, valid: Tensor, share: float = 1.0) -> None:
        """Follow the scale of [R, H] returns. Predictions stay, but for a `share` of their mean error.

        Gradient steps are sized to the returns' spread, and would crawl to a mean that is far beyond it.
        """
        before = self.on_reward_scale()
        self.moments.update(returns, valid)
        self.linear.weight.copy_(before.weight / self.std()[:, None])
        error = masked_moments(returns - predicted, valid).mean
        self.linear.bias.copy_(self.to_unit_scale(before.bias + share * error))
