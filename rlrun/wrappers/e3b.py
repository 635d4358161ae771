"""Exploration via elliptical episodic bonuses (Henaff et al., 2022). F is the number of features.

    b(sₜ) = φ(sₜ)ᵀ C⁻¹ φ(sₜ),   C = λ I + Σ φ(sᵢ) φ(sᵢ)ᵀ over the episode's earlier observations

With one-hot features this is 1 / (λ + count), so it is a count that generalises.
"""

import math

import numpy as np
import torch

from rlrun.core.records import Array, EnvSpec, Metrics
from rlrun.core.transitions import Transitions
from rlrun.wrappers.config import EllipseOptions
from rlrun.wrappers.episodic import EpisodicNovelty
from rlrun.wrappers.inverse_dynamics import InverseDynamics
from rlrun.wrappers.learned import ModelTraining

_STEPS_AT_ONCE = 64


class EllipticalNovelty(EpisodicNovelty):
    """A code is φ, of length 1, and a memory the [F, F] matrix C⁻¹."""

    SAVED = ("*_training",)

    def __init__(self, options: EllipseOptions, spec: EnvSpec, seed: int, device: torch.device) -> None:
        super().__init__()
        self._ridge = options.ridge
        self._training = ModelTraining(options, InverseDynamics, spec, seed, device)
        self.model = self._training.model
        self.view = self.model.view
        self.rings = {f"episodic_{name}": ring for name, ring in self._training.rings.items()}

    def prepare(self, transitions: Transitions) -> None:
        self._training.update_normalizer(self.model.inputs(transitions))

    def learn(self, transitions: Transitions) -> Metrics:
        return self._training.learn(self.model.inputs(transitions))

    def codes(self, rows: Array) -> Array:
        features = self._training.evaluated(self.model.features, [rows])
        return features.astype(np.float64) / math.sqrt(features.shape[1])

    def remembering(self, first: Array) -> Array:
        return self.visit(np.eye(len(first)) / self._ridge, first[None])[1]

    def visit(self, memory: Array, codes: Array) -> tuple[Array, Array]:
        """Many Sherman-Morrison updates in one. If I + Φ C⁻¹ Φᵀ = U Uᵀ with U lower triangular, then
        bₜ = Uₜₜ² − 1, and C⁻¹ loses Wᵀ W, where W = U⁻¹ Φ C⁻¹.
        """
        inverse, bonuses = torch.from_numpy(memory), []
        for features in torch.from_numpy(codes).split(_STEPS_AT_ONCE):  # [L, F]
            projected = features @ inverse
            factor = torch.linalg.cholesky(torch.eye(len(features)) + projected @ features.T)
            bonuses.append(factor.diagonal().square() - 1)
            whitened = torch.linalg.solve_triangular(factor, projected, upper=False)
            inverse = inverse - whitened.T @ whitened
        return torch.cat(bonuses).numpy(), inverse.numpy()
