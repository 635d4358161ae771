import math
from dataclasses import dataclass
from typing import Literal

from rlrun.config.parsing.options import Count, CountOrZero, Fraction, Options, Positive
from rlrun.core.records import EnvSpec


@dataclass(frozen=True, kw_only=True)
class ModelConfig(Options):
    """A world model's size, and how it is trained."""

    sprites: CountOrZero = 0  # the most moving things that it follows in a frame; 0 takes the U-Net instead
    channels: Count = 32  # of the U-Net
    blocks: Count = 1  # residual layers at each stage
    hidden: Count = 128
    past_actions: CountOrZero = 3
    precision: Literal["auto", "float32", "bfloat16"] = "auto"  # of the convolutions
    updates: Count = 2000  # gradient steps in each round
    first_updates: Count | None = None  # in the first round; None is twice `updates`
    batch_size: Count = 32
    lr: Positive = 1e-2
    weight_decay: Fraction = 0.0
    focus: Fraction = 0.0  # transitions are drawn by their last loss to this power
    unroll: Count = 4  # the mean number of steps for which it is fed its own predictions

    def estimate_bytes(self, spec: EnvSpec) -> int:
        """Roughly, in training: weights with their gradients and moments, and a batch's activations."""
        if self.sprites and spec.image_keys:
            window = 450 * sum(spec.observation[key].shape[2] for key in spec.image_keys)
            weights = self.hidden * (window + (8 + 2 * self.blocks) * self.hidden)
            return 32 * weights + 32 * (window + self.hidden) * self.sprites * self.batch_size
        cells = sum(math.prod(spec.observation[key].shape[:2]) // 16 for key in spec.image_keys)
        inputs = (self.past_actions + 1) * spec.num_actions
        weights = self.hidden * (
            inputs + 2 * self.hidden + 4 * cells
        ) + 50 * self.blocks * self.channels**2 * bool(cells)
        activations = 10 * self.hidden + cells * (200 + 10 * (1 + self.blocks) * self.channels)
        return 32 * weights + 4 * activations * self.batch_size
