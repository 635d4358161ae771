"""The exploration bonuses as ordinary Gymnasium wrappers, for training with another library."""

from dataclasses import fields
from typing import Any, ClassVar

import gymnasium
import torch

from rlrun.config.parsing.values import read_keywords
from rlrun.core.errors import UsageError, nearest_match
from rlrun.core.records import Metrics
from rlrun.envs.config import AnyEnv
from rlrun.envs.spaces.actions import action_codec
from rlrun.envs.spaces.observations import codec_for, describe_env
from rlrun.wrappers.config import BonusConfig, E3BConfig, FirstVisitConfig, ICMConfig, NovelDConfig, RNDConfig
from rlrun.wrappers.stepwise import OneEpisode

_ON_HISTORY = {"update_every": 16, "batch_size": 64, "lr": 1e-4}


class _BonusReward(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """`options` are the `wrapper.` keys. Set `learning` to False to freeze the bonus.

    The info gains `task_reward`, the env's own, and `bonus`.
    """

    CONFIG: ClassVar[type[BonusConfig]]
    DEFAULTS: ClassVar[dict[str, Any]] = {}

    def __init__(self, env: AnyEnv, *, seed: int = 0, device: str = "cpu", **options: Any) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, seed=seed, device=device, **options)
        super().__init__(env)
        known = [each.name for each in fields(self.CONFIG)]
        for name in options.keys() - known:
            raise UsageError(f"{type(self).__name__} has no option {name}.{nearest_match(name, known)}")
        config = self.CONFIG(**read_keywords(self.CONFIG, self.DEFAULTS | options))
        spec = describe_env(env)
        config.check(spec)
        bonus = config.build(spec, 1, seed, torch.device(device))
        assert bonus is not None
        self.bonus = bonus
        self.learning = True
        self.metrics: Metrics = {}  # the latest value of each logged metric
        self._observations, self._actions = codec_for(env), action_codec(env.action_space)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._episode = OneEpisode(self.bonus, self._observations.read(observation))
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        episode, reached = self._episode, self._observations.read(observation)
        transition = episode.transition(self._actions.from_env(action), float(reward), reached)
        # Other libraries often step their envs with gradients turned off.
        with torch.inference_mode(False), torch.enable_grad():
            bonus, metrics = (
                episode.score_then_learn(transition) if self.learning else (episode.score(transition), {})
            )
        self.metrics |= metrics
        total = self.bonus.task_weight * float(reward) + self.bonus.bonus_weight * bonus
        return observation, total, terminated, truncated, {**info, "task_reward": reward, "bonus": bonus}


class RNDReward(_BonusReward):
    CONFIG = RNDConfig
    DEFAULTS = _ON_HISTORY | {"history": 5000}


class ICMReward(_BonusReward):
    CONFIG = ICMConfig
    DEFAULTS = _ON_HISTORY | {"history": 3000}


class NovelDReward(_BonusReward):
    CONFIG = NovelDConfig
    DEFAULTS = _ON_HISTORY | {"history": 5000}


class E3BReward(_BonusReward):
    CONFIG = E3BConfig
    DEFAULTS = _ON_HISTORY | {"history": 3000}


class FirstVisitReward(_BonusReward):
    CONFIG = FirstVisitConfig
