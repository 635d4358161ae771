"""Proximal policy optimisation (Schulman et al., 2017). R counts a rollout's samples, T × B × N."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rlrun.agents.policy import PolicyAgent
from rlrun.core.losses import clipped_surrogate_loss, masked_log_softmax, mean_entropy
from rlrun.core.protocols import Agent, Wrapper
from rlrun.core.records import Array, Metrics, Rollout, State
from rlrun.core.seeding import derive_rng
from rlrun.networks.optimizer import Optimizer
from rlrun.networks.policy import Policy
from rlrun.runners.config import PPOConfig
from rlrun.runners.targets import BONUS, TASK, bonus_advantages, following_values, task_advantages


class _Samples(NamedTuple):
    legal: Tensor  # [R, A]
    action: Tensor  # [R, 1]
    old_log_probability: Tensor  # [R]
    advantage: Tensor  # [R], standardised over the rollout
    target: Tensor  # [R, H], on the value head's unit scale


class PPO:
    def __init__(self, config: PPOConfig, policy: Policy, wrapper: Wrapper | None, seed: int) -> None:
        self._config = config
        self._policy = policy
        self._wrapper = wrapper
        # With the bonus alone, the task must not reach the encoder through its value head either.
        self._value_heads = slice(BONUS, None) if wrapper and not wrapper.task_weight else slice(None)
        matrices = policy.hidden_matrices() if config.optimizer == "muon" else []
        self._optimizer = Optimizer(
            policy.parameters(), "PPO", muon=matrices, max_grad_norm=config.max_grad_norm, eps=1e-5
        )
        self._actor = PolicyAgent(policy)
        self.agent: Agent = self._actor
        self._rng = derive_rng(seed, "minibatches")

    def update(self, rollout: Rollout, progress: float) -> Metrics:
        config, policy = self._config, self._policy
        parts = policy.rows(rollout.observation.select(slice(-1)).arrays, leading_axes=3)
        advantage, returns, metrics = self._estimate(rollout)
        samples = self._samples(rollout, advantage, returns)
        lr = config.lr * (config.lr_final_fraction + (1 - config.lr_final_fraction) * (1 - progress))

        # Normalisers normally move after the update, so that the ratio starts at exactly 1.
        fitted = policy.normalizers_fitted
        if not fitted:
            policy.update_normalizers(parts)
        count = len(samples.action)
        logged, norms = [], []
        for _ in range(config.epochs):
            order = torch.from_numpy(self._rng.permutation(count)).to(policy.device)
            for rows in order.tensor_split(math.ceil(count / config.batch_size)):
                batch = _Samples(*(field.index_select(0, rows) for field in samples))
                loss, figures = self._loss([part.index_select(0, rows) for part in parts], batch)
                norms.append(self._optimizer.minimize(loss, lr))
                logged.append(figures)
        if fitted:
            policy.update_normalizers(parts)
        self._actor.refresh()
        return metrics | self._summarize(logged) | {"loss/grad_norm": float(np.mean(norms)), "lr": lr}

    def _estimate(self, rollout: Rollout) -> tuple[Array, Array, Metrics]:
        """The advantage [T, B, N] that the policy follows, and each value head's returns [T, B, N, H]."""
        config, wrapper = self._config, self._wrapper
        next_value = following_values(rollout, lambda observation: self._actor.evaluate(observation)[1])
        task = task_advantages(rollout, next_value, config.gamma, config.gae_lambda)
        variance = (task + rollout.value[..., TASK]).var()
        metrics = {"loss/explained_variance": float(1 - task.var() / variance) if variance else 0.0}
        if wrapper is None:
            return task, task[..., None] + rollout.value, metrics

        bonus, wrapper_metrics = wrapper.score_then_learn(rollout)
        novelty = bonus_advantages(rollout, bonus, next_value, wrapper.gamma, config.gae_lambda)
        from_task, from_bonus = wrapper.task_weight * task, wrapper.bonus_weight * novelty
        spread = from_task.std() + from_bonus.std()
        metrics |= wrapper_metrics
        metrics["wrapper/advantage_share"] = float(from_bonus.std() / spread) if spread else 0.0
        return from_task + from_bonus, np.stack([task, novelty], -1) + rollout.value, metrics

    def _samples(self, rollout: Rollout, advantage: Array, returns: Array) -> _Samples:
        def rows(array: Array, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.from_numpy(array).flatten(0, 2).to(self._policy.device, dtype)

        head = self._policy.value_head
        head.rescale(rows(returns), rows(rollout.value))
        action = rows(rollout.action[..., None], torch.int64)
        return _Samples(
            legal=rows(rollout.observation.action_mask[:-1], torch.bool),
            action=action,
            old_log_probability=rows(rollout.probabilities).gather(1, action).squeeze(1).log(),
            advantage=rows((advantage - advantage.mean()) / (advantage.std() + 1e-8)),
            target=head.to_unit_scale(rows(returns)),
        )

    def _loss(self, parts: list[Tensor], batch: _Samples) -> tuple[Tensor, tuple[Tensor, ...]]:
        config = self._config
        logits, value = self._policy.bind(reward_scale=False)(parts)
        log_probabilities = masked_log_softmax(logits, batch.legal)
        ratio = (log_probabilities.gather(1, batch.action).squeeze(1) - batch.old_log_probability).exp()
        policy_loss = clipped_surrogate_loss(ratio, batch.advantage, config.clip)
        value_loss = functional.mse_loss(value[:, self._value_heads], batch.target[:, self._value_heads])
        entropy = mean_entropy(log_probabilities)
        loss = policy_loss.add(value_loss, alpha=config.value_coef).sub(entropy, alpha=config.entropy_coef)
        return loss, (policy_loss.detach(), value_loss.detach(), entropy.detach(), ratio.detach())

    def _summarize(self, logged: list[tuple[Tensor, ...]]) -> Metrics:
        policy_losses, value_losses, entropies, ratios = zip(*logged, strict=True)
        ratio = torch.cat(ratios)
        return {
            "loss/policy": torch.stack(policy_losses).mean().item(),
            "loss/value": torch.stack(value_losses).mean().item(),
            "loss/entropy": torch.stack(entropies).mean().item(),
            "loss/approx_kl": (ratio - 1 - ratio.clamp(min=1e-30).log()).mean().item(),
            "loss/clip_fraction": ((ratio - 1).abs() > self._config.clip).float().mean().item(),
        }

    def state_dict(self) -> State:
        return {"optimizer": self._optimizer.state_dict(), "rng": self._rng.bit_generator.state}

    def load_state_dict(self, state: State) -> None:
        self._optimizer.load_state_dict(state["optimizer"])
        self._rng.bit_generator.state = state["rng"]
        self._actor.refresh()
