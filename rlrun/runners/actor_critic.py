"""The update that PPO and A2C share: a policy gradient with a learned baseline. R counts a batch's rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import ClassVar, Generic, NamedTuple, TypeVar

from torch import Tensor

from rlrun.agents.policy import PolicyAgent
from rlrun.core.protocols import Agent, Wrapper
from rlrun.core.records import Array, LazyMetrics, Rollout, State
from rlrun.networks.actor_critic import ActorCriticPolicy
from rlrun.networks.optimizer import Loss, gradient_step, mean_metrics
from rlrun.runners.advantages import critic_loss, estimate_advantages
from rlrun.runners.config import ActorCriticConfig
from rlrun.runners.hidden_critic import HiddenCritic
from rlrun.runners.samples import Batch, training_samples

Config = TypeVar("Config", bound=ActorCriticConfig)


class PolicyOutputs(NamedTuple):
    """The present policy's, on a batch. They carry gradients."""

    log_probability: Tensor  # [R]: log π(a | s) of the actions that were played
    entropy: Tensor  # [R]
    value: Tensor  # [R, H], on the value head's unit scale


class ActorCritic(ABC, Generic[Config]):
    MEAN_ERROR_SHARE: ClassVar[float] = 1.0  # of the critic's, taken off its bias at each update
    _hidden_critic: HiddenCritic | None = None

    def __init__(self, config: Config, policy: ActorCriticPolicy, wrapper: Wrapper | None) -> None:
        self.config = self._unscheduled = config  # `config` has the schedules' present values
        self.policy, self._wrapper = policy, wrapper
        self._optimizer = config.build_optimizer(policy)
        self.agent: Agent = PolicyAgent(policy)

    def update(self, rollout: Rollout, progress: float) -> LazyMetrics:
        scheduled = self._unscheduled.scheduled(progress)
        self.config = config = replace(self._unscheduled, **scheduled)  # type: ignore[arg-type]
        estimate = estimate_advantages(
            rollout, self.policy, self._wrapper, config.gamma, config.gae_lambda, self._hidden_critic
        )

        steps = []
        with training_samples(estimate, self.policy, self.scaled, self.MEAN_ERROR_SHARE) as samples:
            for batch in self.batches(samples, estimate.rollout):
                if batch.acted is not None and not batch.acted.any():
                    continue
                loss, metrics = self.loss(batch.without_the_absent(), self._outputs(batch))
                norm = gradient_step(self._optimizer, loss, config.lr, config.max_grad_norm)
                steps.append(metrics | {"grad_norm": norm})
        return {**estimate.metrics, **mean_metrics("loss/", steps), **scheduled}

    def loss(self, batch: Batch, outputs: PolicyOutputs) -> Loss:
        """The policy's loss + `value_coef` × the critic's − `entropy_coef` × the entropy."""
        config, entropy = self.config, outputs.entropy.mean()
        policy_loss = self.policy_loss(outputs.log_probability, batch)
        value_loss = critic_loss(outputs.value, batch.target, self._wrapper)
        loss = policy_loss.add(value_loss, alpha=config.value_coef).sub(entropy, alpha=config.entropy_coef)
        return loss, {"policy": policy_loss, "value": value_loss, "entropy": entropy}

    def policy_loss(self, log_probability: Tensor, batch: Batch) -> Tensor:
        return -(log_probability * batch.advantage).mean()

    @abstractmethod
    def scaled(self, advantage: Array) -> Array:
        """[R] advantages, free of the rewards' units."""

    def batches(self, whole: Batch, rollout: Rollout) -> Iterable[Batch]:
        """One for each gradient step."""
        return [whole]

    def _outputs(self, batch: Batch) -> PolicyOutputs:
        """Memory needs every row of a sequence, so absent agents are dropped only afterwards."""
        distribution, value, _ = self.policy(
            batch.parts, batch.action_mask, batch.memory, batch.episode_starts
        )
        outputs = distribution.log_prob(batch.columns), distribution.entropy(), value
        return PolicyOutputs(*(outputs if batch.acted is None else (each[batch.acted] for each in outputs)))

    def state_dict(self) -> State:
        return {"optimizer": self._optimizer.state_dict()}

    def load_state_dict(self, state: State) -> None:
        self._optimizer.load_state_dict(state["optimizer"])
