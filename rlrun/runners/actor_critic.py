"""What PPO and A2C share: advantages from a critic, and gradient steps on the latest rollout."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rlrun.agents.policy import PolicyAgent
from rlrun.core.losses import log_probability_and_entropy
from rlrun.core.moves import by_step, moves_of
from rlrun.core.protocols import Agent, Wrapper
from rlrun.core.records import Array, Metrics, Rollout, State
from rlrun.networks.policy import Policy
from rlrun.runners.by_hand import GradientsByHand, can_do_by_hand
from rlrun.runners.config import ActorCriticConfig
from rlrun.runners.samples import Batch, whole_rollout
from rlrun.runners.targets import (
    BONUS,
    TASK,
    bonus_advantages,
    following_values,
    task_advantages,
    with_leavers_credited,
)

_LOGGED = "loss/policy", "loss/value", "loss/entropy", "loss/grad_norm"


class ActorCritic(ABC):
    MEAN_ERROR_SHARE: ClassVar[float] = 1.0  # of the critic's, taken off its bias at each update

    def __init__(self, config: ActorCriticConfig, policy: Policy, wrapper: Wrapper | None) -> None:
        self._config = self._first_config = config
        self._policy = policy
        self._wrapper = wrapper
        # With the bonus alone, the task must not reach the encoder through its value head either.
        self._value_heads = slice(BONUS, None) if wrapper and not wrapper.task_weight else slice(None)
        self._optimizer = config.build_optimizer(policy, type(self).__name__)
        self._actor = PolicyAgent(policy)
        self.agent: Agent = self._actor

    @abstractmethod
    def scaled(self, advantage: Array) -> Array:
        """[R] advantages, free of the rewards' units."""

    @abstractmethod
    def batches(self, whole: Batch, rollout: Rollout) -> Iterable[Batch]:
        """One for each gradient step."""

    @abstractmethod
    def policy_loss(self, log_probability: Tensor, batch: Batch) -> Tensor: ...

    @abstractmethod
    def policy_loss_by_hand(self, log_probability: Array, batch: Batch) -> tuple[float, Array]:
        """`policy_loss` in NumPy, and its [R] derivatives by `log_probability`."""

    def update(self, rollout: Rollout, progress: float) -> Metrics:
        if scheduled := self._first_config.scheduled(progress):
            self._config = replace(self._first_config, **scheduled)  # type: ignore[arg-type]
        config, policy = self._config, self._policy
        advantage, returns, metrics = self._estimate(rollout)
        targets, predicted = (
            torch.from_numpy(rollout.of_moves(each)).to(policy.device, torch.float32)
            for each in (returns, rollout.value)
        )
        policy.value_head.rescale(targets, predicted, self.MEAN_ERROR_SHARE)
        scaled = by_step(self.scaled(rollout.of_moves(advantage)), rollout.acted, advantage.shape[1:])
        whole = whole_rollout(rollout, scaled, returns, policy)
        seen = whole.without_the_absent().parts
        lr = config.lr_at(progress)

        # Normalisers normally move after the update, so that it starts from exactly the policy that acted.
        fitted = policy.normalizers_fitted
        if not fitted:
            policy.update_normalizers(seen)
        logged = list(self._gradient_steps(self.batches(whole, rollout), lr))
        if fitted:
            policy.update_normalizers(seen)
        self._actor.refresh()
        return metrics | dict(zip(_LOGGED, np.mean(logged, 0).tolist(), strict=True)) | {"lr": lr} | scheduled

    def _gradient_steps(self, batches: Iterable[Batch], lr: float) -> Iterator[tuple[float, ...]]:
        """Yields the figures of each."""
        config, by_hand = self._config, None
        if can_do_by_hand(self._policy):
            by_hand = GradientsByHand(config, self._policy, self._value_heads, self.policy_loss_by_hand)
        for batch in batches:
            if batch.acted is not None and not batch.acted.any():
                continue
            if by_hand:
                figures = by_hand.fill(batch.without_the_absent())
                yield *figures, self._optimizer.step(sum(figures), lr)
            else:
                policy_loss, value_loss, entropy = self._losses(batch)
                loss = policy_loss.add(value_loss, alpha=config.value_coef)
                norm = self._optimizer.minimize(loss.sub(entropy, alpha=config.entropy_coef), lr)
                yield policy_loss.item(), value_loss.item(), entropy.item(), norm

    def _estimate(self, rollout: Rollout) -> tuple[Array, Array, Metrics]:
        """The advantage [T, B, N] that the policy follows, and each value head's returns [T, B, N, H]."""
        config, wrapper = self._config, self._wrapper
        next_value = following_values(rollout, lambda *state: self._actor.evaluate(*state)[1])
        if self._policy.spec.team_reward:
            rollout, next_value = with_leavers_credited(rollout, next_value)
        task = task_advantages(rollout, next_value, config.gamma, config.gae_lambda)
        variance, missed = (rollout.of_moves(each).var() for each in (task + rollout.value[..., TASK], task))
        metrics = {"loss/explained_variance": float(1 - missed / variance) if variance else 0.0}
        if wrapper is None:
            return task, task[..., None] + rollout.value, metrics

        bonus, wrapper_metrics = wrapper.score_then_learn(moves_of(rollout))
        bonus = by_step(bonus, rollout.acted, task.shape[1:])
        novelty = bonus_advantages(rollout, bonus, next_value, wrapper.gamma, config.gae_lambda)
        from_task, from_bonus = wrapper.task_weight * task, wrapper.bonus_weight * novelty
        task_spread, bonus_spread = (rollout.of_moves(each).std() for each in (from_task, from_bonus))
        spread = task_spread + bonus_spread
        metrics |= wrapper_metrics
        metrics["wrapper/advantage_share"] = float(bonus_spread / spread) if spread else 0.0
        return from_task + from_bonus, np.stack([task, novelty], -1) + rollout.value, metrics

    def _losses(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        scores, value, _ = self._policy.bind(reward_scale=False)(batch.parts, batch.memory, batch.fresh)
        if batch.acted is not None:
            scores, value, batch = scores[batch.acted], value[batch.acted], batch.without_the_absent()
        actions, heads = self._policy.spec.actions, self._value_heads
        log_probability, entropy = log_probability_and_entropy(actions, scores, batch.legal, batch.columns)
        value_loss = functional.mse_loss(value[:, heads], batch.target[:, heads])
        return self.policy_loss(log_probability, batch), value_loss, entropy

    def state_dict(self) -> State:
        return {"optimizer": self._optimizer.state_dict()}

    def load_state_dict(self, state: State) -> None:
        self._optimizer.load_state_dict(state["optimizer"])
        self._actor.refresh()
