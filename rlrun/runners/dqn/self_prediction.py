"""A self-predictive loss, after SPR (Schwarzer et al., 2021). R is the size of a batch.

SPR encodes five more frames for each sample. This predicts only where the n-step segment ends, which
the target network has encoded anyway.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rlrun.core.records import ActionSpec
from rlrun.networks.layers import initialized
from rlrun.replay.n_step import NStepBatch

_HIDDEN = 256


class SelfPredictor(nn.Module):
    def __init__(self, size: int, actions: ActionSpec, longest: int, seed: int) -> None:
        """For features of this `size`, and segments of up to `longest` steps."""
        super().__init__()
        self._actions, self._shape = actions, (longest, len(actions.names))
        generator = torch.Generator().manual_seed(seed)
        self.hidden = initialized(nn.Linear(size + longest * len(actions.names), _HIDDEN), generator)
        self.output = initialized(nn.Linear(_HIDDEN, size), generator)

    def forward(self, features: Tensor, batch: NStepBatch, later_features: Tensor) -> Tensor:
        """[R] cosine distances between the predicted features and the later ones."""
        taken = np.zeros((len(features), *self._shape), np.float32)  # one-hot, and zeros after the end
        rows, times = batch.taken.nonzero()
        taken[rows[:, None], times[:, None], self._actions.columns(batch.transitions.action)] = 1
        both = torch.cat([features, torch.from_numpy(taken).to(features.device).flatten(1)], 1)
        predicted = self.output(self.hidden(both).relu_())
        # What all rows share is taken off, or a constant would predict them well.
        return 1 - functional.cosine_similarity(predicted, later_features - later_features.mean(0))
