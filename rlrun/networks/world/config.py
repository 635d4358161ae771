import math
from dataclasses import dataclass
from typing import Literal

from rlrun.core.options import Count, CountOrZero, Options, Positive
from rlrun.core.records import EnvSpec


@dataclass(frozen=True, kw_only=True)
class ModelConfig(Options):
    """A world model's size, and how it is trained."""

    channels: Count = 32
    blocks: Count = 1  # residual convolutions at each of the four stages
    hidden: Count = 128
    past_actions: CountOrZero = 3
    precision: Literal["auto", "float32", "bfloat16"] = "auto"  # of the convolutions
    updates: Count = 2000  # gradient steps in each round
    first_updates: Count | None = None  # in the first round; None is twice `updates`
    batch_size: Count = 32
    lr: Positive = 1e-2
    unroll: Count = 4  # the mean number of steps for which it is fed its own predictions

    def estimate_bytes(self, spec: EnvSpec) -> int:
        """Roughly, in training: weights with their gradients and moments, and a batch's activations."""
        cells = sum(math.prod(spec.observation[key].shape[:2]) // 16 for key in spec.image_keys)
        weights = self.hidden * (2 * self.hidden + 4 * cells) + 50 * self.blocks * self.channels**2 * bool(
            cells
        )
        activations = 10 * self.hidden + cells * (200 + 10 * (1 + self.blocks) * self.channels)
        return 32 * weights + 4 * activations * self.batch_size
