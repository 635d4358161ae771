"""What every bonus shares: its weight beside the task, and its scale. R is the number of transitions."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
import torch

from rlrun.core.errors import NumericError
from rlrun.core.records import Array, EnvSpec, Metrics
from rlrun.core.returns import discounted_history
from rlrun.core.saved import Saved
from rlrun.core.transitions import Transitions
from rlrun.networks.normalizers import RunningMoments
from rlrun.wrappers.config import BonusConfig
from rlrun.wrappers.episodic import EpisodicNovelty

_MOST_IN_REPLAY = 10.0


class Bonus(Saved, ABC):
    """Divides a raw bonus by the running std of its discounted return."""

    SAVED: ClassVar[tuple[str, ...]] = "_return_moments", "_running_return", "episodic"

    name = "wrapper's"
    was_asked = False

    def __init__(
        self, config: BonusConfig, spec: EnvSpec, num_envs: int, episodic: EpisodicNovelty | None = None
    ) -> None:
        self.task_weight, self.bonus_weight = (1.0, config.coef) if config.mode == "add" else (0.0, 1.0)
        self.gamma, self.across_episodes = config.gamma, config.across_episodes
        self.episodic = episodic
        self.rings = dict(episodic.rings) if episodic else {}
        self._scale_window = config.scale_window or math.inf
        self._normalize = config.normalize_bonus
        # Such a bonus can settle at a constant, which leaves no spread to divide by.
        self._is_bounded = self._normalize and bool(config.scale_window or episodic)
        self._return_moments = RunningMoments(())
        self._running_return = np.zeros((num_envs, spec.num_agents))  # [B, N]; endings do not clear it

    @abstractmethod
    def raw_bonus(self, transitions: Transitions) -> Array:
        """[R]. It must change nothing: a replay asks about the same transition many times."""

    def raw_bonus_then_learn(self, transitions: Transitions) -> tuple[Array, Metrics]:
        """It sees each new transition once. A bonus that learns does so here, and returns metrics to log."""
        return self.raw_bonus(transitions), {}

    def score(self, transitions: Transitions) -> Array:
        self.was_asked = True
        bonus = self._scaled(self._checked(self.raw_bonus(transitions)))
        # The scale may have forgotten the time that an old transition is from.
        return bonus.clip(-_MOST_IN_REPLAY, _MOST_IN_REPLAY) if self._is_bounded else bonus

    def score_then_learn(self, transitions: Transitions) -> tuple[Array, Metrics]:
        self.was_asked = True
        raw, metrics = self.raw_bonus_then_learn(transitions)
        steps = transitions.by_step(self._checked(raw))
        returns = discounted_history(steps, self.gamma, self._running_return)
        self._running_return = returns[-1].copy()
        self._return_moments.update(
            torch.from_numpy(returns), torch.from_numpy(transitions.valid), self._scale_window
        )
        bonus = self._scaled(raw)
        means = {"task_reward": transitions.reward.mean(), "bonus": bonus.mean(), "raw_bonus": raw.mean()}
        return bonus, {f"wrapper/{name}": float(mean) for name, mean in means.items()} | metrics

    def _checked(self, raw: Array) -> Array:
        if not np.isfinite(raw).all():
            raise NumericError(f"NaN or infinity in the {self.name} bonus.")
        return raw

    def _scaled(self, raw: Array) -> Array:
        if not self._normalize:
            return raw
        std = math.sqrt(self._return_moments.variance.item())
        if std and self._is_bounded:
            std = max(std, (1 - self.gamma) * abs(self._return_moments.mean.item()))  # a step's mean bonus
        # One sample has no spread yet; its own size stands in for it.
        return raw / (std or float(np.abs(raw).max()) or 1.0)


class BonusFromEnv(Bonus):
    """For a bonus that was worked out in the order of play: on the env, or by the episodic part."""

    def raw_bonus(self, transitions: Transitions) -> Array:
        return transitions.env_bonus
