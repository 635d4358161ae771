"""The policy gradient with a learned baseline. A2C is this with its own scale of advantages."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import ClassVar

from torch import Tensor

from rlrun.agents.policy import PolicyAgent
from rlrun.core.protocols import Agent, Wrapper
from rlrun.core.records import Array, Figures, Rollout, State
from rlrun.networks.actor_critic import ActorCriticPolicy
from rlrun.networks.optimizer import gradient_step, mean_figures
from rlrun.runners.advantages import critic_loss, estimate_advantages
from rlrun.runners.config import ActorCriticConfig
from rlrun.runners.samples import Batch, evaluate_actions, training_samples


class ActorCritic(ABC):
    MEAN_ERROR_SHARE: ClassVar[float] = 1.0  # of the critic's, taken off its bias at each update

    def __init__(self, config: ActorCriticConfig, policy: ActorCriticPolicy, wrapper: Wrapper | None) -> None:
        self._config, self._policy, self._wrapper = config, policy, wrapper
        self._optimizer = config.build_optimizer(policy)
        self.agent: Agent = PolicyAgent(policy)

    def update(self, rollout: Rollout, progress: float) -> Figures:
        scheduled = self._config.scheduled(progress)
        config = replace(self._config, **scheduled)  # type: ignore[arg-type]
        policy = self._policy
        estimate = estimate_advantages(rollout, policy, self._wrapper, config.gamma, config.gae_lambda)

        steps = []
        with training_samples(estimate, policy, self.scaled, self.MEAN_ERROR_SHARE) as samples:
            for batch in self.batches(samples, estimate.rollout):
                if batch.acted is not None and not batch.acted.any():
                    continue
                log_prob, entropy, value, batch = evaluate_actions(policy, batch)
                policy_loss = self.policy_loss(log_prob, batch)
                value_loss = critic_loss(value, batch.target, self._wrapper)
                loss = policy_loss.add(value_loss, alpha=config.value_coef).sub(
                    entropy, alpha=config.entropy_coef
                )
                norm = gradient_step(self._optimizer, loss, config.lr, config.max_grad_norm)
                steps.append(
                    {"policy": policy_loss, "value": value_loss, "entropy": entropy, "grad_norm": norm}
                )
        return {**estimate.metrics, **mean_figures("loss/", steps), **scheduled}

    @abstractmethod
    def scaled(self, advantage: Array) -> Array:
        """[R] advantages, free of the rewards' units."""

    def batches(self, whole: Batch, rollout: Rollout) -> Iterable[Batch]:
        """One for each gradient step."""
        return [whole]

    def policy_loss(self, log_probability: Tensor, batch: Batch) -> Tensor:
        return -(log_probability * batch.advantage).mean()

    def state_dict(self) -> State:
        return {"optimizer": self._optimizer.state_dict()}

    def load_state_dict(self, state: State) -> None:
        self._optimizer.load_state_dict(state["optimizer"])
