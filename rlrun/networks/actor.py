"""A policy as it plays. R is the number of rows."""

import torch
from torch import Tensor, nn

from rlrun.networks.policy import Policy


class Actor(nn.Module):
    """Whatever the algorithm, it gives scores and values. Make it anew when the weights have changed."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy
        with torch.no_grad():
            self.heads = policy.acting_heads()

    def forward(self, parts: list[Tensor], memory: Tensor | None) -> tuple[Tensor, Tensor, Tensor | None]:
        """From [R, ...] parts and [R, M] memory to the outputs of `Policy.acting_heads`, and memory."""
        actors, critics, memory = self.policy.features(parts, memory)
        score, value = self.heads
        return score(actors), value(critics), memory
