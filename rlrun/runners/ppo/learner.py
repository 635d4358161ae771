"""Proximal policy optimisation (Schulman et al., 2017). R is the number of rows in a minibatch."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from rlrun.agents.policy import PolicyAgent
from rlrun.core.losses import clipped_surrogate_loss
from rlrun.core.protocols import Agent, Wrapper
from rlrun.core.records import Array, Figures, Rollout, State
from rlrun.core.seeding import derive_rng
from rlrun.networks.actor_critic import ActorCriticPolicy
from rlrun.networks.optimizer import gradient_step, mean_figures
from rlrun.runners.advantages import critic_loss, estimate_advantages
from rlrun.runners.hidden_critic import HiddenCritic
from rlrun.runners.ppo.config import PPOConfig
from rlrun.runners.samples import (
    Batch,
    as_rows,
    cut_into_sequences,
    evaluate_actions,
    minibatch,
    training_samples,
)


class PPO:
    def __init__(
        self, config: PPOConfig, policy: ActorCriticPolicy, wrapper: Wrapper | None, seed: int
    ) -> None:
        self._config, self._policy, self._wrapper = config, policy, wrapper
        self._optimizer = config.build_optimizer(policy)
        self._rng = derive_rng(seed, "minibatches")
        size = policy.spec.hidden_size * config.hidden_critic
        self._hidden_critic = HiddenCritic(size) if size else None
        self.agent: Agent = PolicyAgent(policy)

    def update(self, rollout: Rollout, progress: float) -> Figures:
        scheduled = self._config.scheduled(progress)
        config = replace(self._config, **scheduled)  # type: ignore[arg-type]
        policy = self._policy
        estimate = estimate_advantages(
            rollout, policy, self._wrapper, config.gamma, config.gae_lambda, self._hidden_critic
        )

        steps, ratios = [], []
        with training_samples(estimate, policy, _standardized) as samples:
            for batch in self._minibatches(samples, estimate.rollout):
                log_prob, entropy, value, batch = evaluate_actions(policy, batch)
                ratio = (log_prob - batch.old_log_probability).exp()  # [R]
                policy_loss = clipped_surrogate_loss(ratio, batch.advantage, config.clip)
                value_loss = critic_loss(value, batch.target, self._wrapper)
                loss = policy_loss.add(value_loss, alpha=config.value_coef).sub(
                    entropy, alpha=config.entropy_coef
                )
                norm = gradient_step(self._optimizer, loss, config.lr, config.max_grad_norm)
                steps.append(
                    {"policy": policy_loss, "value": value_loss, "entropy": entropy, "grad_norm": norm}
                )
                ratios.append(ratio.detach())

        ratio = torch.cat(ratios)
        return {
            **estimate.metrics,
            **mean_figures("loss/", steps),
            **scheduled,
            "loss/approx_kl": (ratio - 1 - ratio.clamp(min=1e-30).log()).mean(),
            "loss/clip_fraction": ((ratio - 1).abs() > config.clip).float().mean(),
        }

    def _minibatches(self, samples: Batch, rollout: Rollout) -> Iterator[Batch]:
        """Each epoch shuffles single steps, or with memory short sequences of them."""
        config, policy = self._config, self._policy
        longest = config.sequence_length if policy.memory_size else 1
        sequences = cut_into_sequences(len(rollout.reward), rollout.reward[0].size, longest)
        memories = as_rows(rollout.memory[:-1], policy)
        length, count = sequences.shape
        for _ in range(config.epochs):
            order = torch.from_numpy(self._rng.permutation(count))
            for chosen in order.tensor_split(math.ceil(count / max(config.batch_size // length, 1))):
                batch = minibatch(samples, memories, sequences.index_select(1, chosen))
                if batch.acted is None or batch.acted.any():
                    yield batch

    def state_dict(self) -> State:
        hidden = {"hidden_critic": self._hidden_critic.state_dict()} if self._hidden_critic else {}
        return {"optimizer": self._optimizer.state_dict(), "rng": self._rng.bit_generator.state, **hidden}

    def load_state_dict(self, state: State) -> None:
        self._optimizer.load_state_dict(state["optimizer"])
        self._rng.bit_generator.state = state["rng"]
        if self._hidden_critic:
            self._hidden_critic.load_state_dict(state["hidden_critic"])


def _standardized(advantage: Array) -> Array:
    return (advantage - advantage.mean()) / (
        advantage.std() + 1e-8 * min(float(np.abs(advantage).max()) or 1, 1)
    )
