"""The update that PPO and A2C share: a policy gradient with a learned baseline. R counts a batch's rows."""

from collections.abc import Iterable
from dataclasses import replace
from typing import ClassVar, Generic, NamedTuple, TypeVar

from torch import Tensor
from torch.nn import functional

from rlrun.agents.policy import PolicyAgent
from rlrun.core.masked import masked_moments, standardized
from rlrun.core.protocols import Agent, Wrapper
from rlrun.core.records import LazyMetrics
from rlrun.core.rollout import Rollout
from rlrun.core.saved import Saved
from rlrun.networks.actor_critic import ActorCriticPolicy
from rlrun.networks.optimizer import Loss, gradient_step, mean_metrics
from rlrun.networks.transfer import to_device
from rlrun.runners.advantages import BONUS, estimate_advantages
from rlrun.runners.config import ActorCriticConfig
from rlrun.runners.hidden_critic import HiddenCritic
from rlrun.runners.lag import importance_weights, reevaluated, with_values
from rlrun.runners.samples import Batch, whole_rollout

Config = TypeVar("Config", bound=ActorCriticConfig)


class PolicyOutputs(NamedTuple):
    """The present policy's, on a batch. They carry gradients."""

    log_probability: Tensor  # [R]: log π(a | s) of the actions that were played
    entropy: Tensor  # [R]
    value: Tensor  # [R, H], on the value head's unit scale


class ActorCritic(Saved, Generic[Config]):
    SAVED: ClassVar[tuple[str, ...]] = ("_optimizer",)
    MEAN_ERROR_SHARE: ClassVar[float] = 1.0  # of the critic's, taken off its bias at each update
    _hidden_critic: HiddenCritic | None = None

    def __init__(self, config: Config, policy: ActorCriticPolicy, wrapper: Wrapper | None) -> None:
        self.config = self._unscheduled = config  # `config` has the schedules' present values
        self.policy, self._wrapper = policy, wrapper
        self._optimizer = config.build_optimizer(policy)
        # A critic of its own is quicker on the whole rollout afterwards than step by step.
        self.agent: Agent = PolicyAgent(policy, values=not policy.critic_encoder)

    def update(self, rollout: Rollout, progress: float) -> LazyMetrics:
        scheduled = self._unscheduled.scheduled(progress)
        self.config = config = replace(self._unscheduled, **scheduled)  # type: ignore[arg-type]
        policy = self.policy

        # Advantages and value targets, under the present weights.
        if (played := rollout).lag:
            rollout = reevaluated(played, policy)
        elif not played.value.shape[-1]:
            rollout = with_values(played, policy)
        importance = importance_weights(policy.spec.actions, rollout, played) if played.lag else 1.0
        advantage, returns, metrics = estimate_advantages(
            rollout, policy, self._wrapper, config.gamma, config.gae_lambda, self._hidden_critic
        )
        advantage = importance * self.scaled(advantage, rollout.valid)

        # The value head takes on the scale of its targets.
        policy.value_head.follow_rewards(rollout.reward)
        target, predicted, valid = to_device([returns, rollout.value, rollout.valid], policy.device)
        policy.value_head.rescale(target, predicted, valid, self.MEAN_ERROR_SHARE)

        # The normalisers move after the gradient steps, so that those start from the policy that acted.
        # Only the first rollout fits them beforehand.
        whole, steps = whole_rollout(rollout, advantage, returns, policy), []
        if is_first := not policy.normalizers_fitted:
            policy.update_normalizers(whole.parts, whole.valid)
        for batch in self.batches(whole._replace(inputs=policy.prepared(whole.parts)), rollout):
            distribution, value, _ = policy(batch.inputs, batch.action_mask, batch.memory, batch.first)
            outputs = PolicyOutputs(distribution.log_prob(batch.action), distribution.entropy(), value)
            loss, losses = self.loss(batch, outputs)
            norm = gradient_step(self._optimizer, loss, config.lr, config.max_grad_norm)
            steps.append(losses | {"grad_norm": norm})
        if not is_first:
            policy.update_normalizers(whole.parts, whole.valid)
        return {**metrics, **mean_metrics("loss/", steps), **scheduled}

    def loss(self, batch: Batch, outputs: PolicyOutputs) -> Loss:
        """The policy's loss + `value_coef` × the critic's − `entropy_coef` × the entropy."""
        config, entropy = self.config, batch.mean(outputs.entropy)
        policy_loss = self.policy_loss(outputs.log_probability, batch)
        errors = functional.mse_loss(outputs.value, batch.target, reduction="none").squeeze(1)
        if self._wrapper:  # with the bonus alone, the task must not reach the encoder through its value
            errors = errors.mean(1) if self._wrapper.task_weight else errors[:, BONUS]
        value_loss = batch.mean(errors)
        loss = policy_loss.add(value_loss, alpha=config.value_coef).sub(entropy, alpha=config.entropy_coef)
        return loss, {"policy": policy_loss, "value": value_loss, "entropy": entropy}

    def policy_loss(self, log_probability: Tensor, batch: Batch) -> Tensor:
        return -batch.mean(log_probability * batch.advantage)

    def scaled(self, advantage: Tensor, valid: Tensor) -> Tensor:
        """[T, B, N] advantages, free of the rewards' units."""
        return standardized(advantage, *masked_moments(advantage, valid)[1:])

    def batches(self, whole: Batch, rollout: Rollout) -> Iterable[Batch]:
        """One for each gradient step."""
        return [whole]
