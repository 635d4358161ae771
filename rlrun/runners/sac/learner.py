"""Soft actor-critic with a learned temperature (Haarnoja et al., 2018). R is the size of a batch."""

import copy
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.agents.policy import PolicyAgent
from rlrun.core.protocols import Agent
from rlrun.core.records import Arrays, LazyMetrics
from rlrun.core.rollout import Rollout
from rlrun.core.saved import Saved
from rlrun.networks.optimizer import Loss, MuonAdam, gradient_step, mean_metrics
from rlrun.replay.n_step import ReplayBatch
from rlrun.runners.replay_feed import ReplayFeed
from rlrun.runners.sac.config import SACConfig
from rlrun.runners.sac.network import SACNetwork
from rlrun.runners.sac.reward_scale import RewardScale


class CriticOutputs(NamedTuple):
    heads: Tensor  # [2, R, K]: both critics' on the replayed actions, with gradients. `q_values` reads them.
    target: Tensor  # [R], or with atoms [R, K]


class ActorOutputs(NamedTuple):
    """For actions drawn anew at a batch's first observations. They carry gradients."""

    action: Tensor  # [R, A], from −1 to 1
    log_probability: Tensor  # [R]
    q: Tensor  # [R], in units of the network's `reward_scale`


class SAC(Saved):
    SAVED = (
        "_optimizer",
        "_actor_optimizer",
        "_target",
        "_log_alpha",
        "_reward_scale",
        "_critic_steps",
        "*_feed",
    )

    def __init__(self, config: SACConfig, network: SACNetwork, feed: ReplayFeed) -> None:
        self.config, self.network, self._feed = config, network, feed
        self.critic = critic = network.value_head
        self._target = copy.deepcopy(critic).requires_grad_(False)
        self._log_alpha = nn.Parameter(torch.tensor(math.log(config.initial_temperature)).to(network.device))
        actor = [*network.encoder.parameters(), *network.action_head.parameters(), self._log_alpha]
        self._actor_optimizer = self._optimizer_for(actor, network.encoder.parameters())
        hidden = (critic.encoder, *(twin[:-1] for twin in critic.twins))  # type: ignore[index]
        self._optimizer = self._optimizer_for(critic.parameters(), nn.ModuleList(hidden).parameters())
        self._reward_scale = RewardScale(config.gamma, feed.storage.agents)
        self._critic_steps = 0
        self.agent: Agent = PolicyAgent(network, values=False)
        self.rings = feed.storage.rings

    def _optimizer_for(self, parameters: Iterable[nn.Parameter], hidden: Iterable[nn.Parameter]) -> MuonAdam:
        matrices = [each for each in hidden if each.ndim > 1 and self.config.optimizer == "muon"]
        return MuonAdam(parameters, self.config.lr, muon=matrices, weight_decay=self.config.weight_decay)

    def update(self, rollout: Rollout, progress: float) -> LazyMetrics:
        config, network = self.config, self.network
        reward, metrics = self._feed.add(rollout)
        self._set_unit(self._reward_scale.after(reward.numpy()) if config.normalize_rewards else 1.0)

        lr, target_entropy = config.lr_at(progress), config.target_entropy_at(progress)
        of_critics, of_actor = [], []
        weights: list[Tensor] = [*self.critic.parameters()]
        targets: list[Tensor] = [*self._target.parameters()]
        buffers = list(zip(self._target.buffers(), self.critic.buffers(), strict=True))
        for batch in self._feed.batches(config.n_step, config.gamma, self._draw_noise):
            self._critic_steps += 1
            inputs = network.normalized([*batch.observation.values()])
            of_critics.append(self._train_critics(inputs, batch, lr))
            if self._critic_steps % config.actor_every == 0:
                of_actor.append(self._train_actor(inputs, batch, lr, target_entropy))
            with torch.no_grad():
                torch._foreach_lerp_(targets, weights, config.tau)
                for own, critics in buffers:
                    own.copy_(critics)
        losses = mean_metrics("loss/", of_critics) | mean_metrics("loss/", of_actor)
        moving = {"target_entropy": target_entropy} if config.target_entropy_drop else {}
        return {**metrics, **losses, **({"lr": lr, **moving} if losses else {})}

    def _draw_noise(self) -> Arrays:
        """[1 or 2, R, A]: for the next step's target, and for the actor's loss if that is due."""
        with_actor = (self._critic_steps + 1) % self.config.actor_every == 0
        shape = 1 + with_actor, self._feed.batch_size, self.network.spec.num_actions
        return {"noise": self._feed.rng.standard_normal(shape, np.float32)}

    def _set_unit(self, unit: float) -> None:
        if not self._critic_steps:  # critics that were taken over from another run keep their values
            for critic in self.critic, self._target:
                critic.multiply_by(self.network.reward_scale / unit)
        self.network.reward_scale.fill_(unit)

    def _train_critics(
        self, inputs: list[Tensor], batch: ReplayBatch[Tensor], lr: float
    ) -> dict[str, Tensor]:
        """Both move towards y = Σ γᵏ rₖ + γⁿ (min Q_target(s', a') − α log π(a' | s')), with a' ~ π."""
        network, critic, scale = self.network, self.critic, self.network.reward_scale
        with torch.no_grad():
            after = network.normalized([*batch.next_observation.values()])
            next_action, log_prob = network(after, batch.extras["noise"][0], batch.next_action_mask)
            entropy_bonus = -self._log_alpha.exp() * log_prob
            soft_reward = batch.n_step_return / scale + batch.discount * entropy_bonus  # [R]
            next_outputs = self._target(self._target.encoder(after), next_action)
            target = critic.target(next_outputs, soft_reward, batch.discount)

        heads = critic(critic.encoder(inputs), batch.action)
        loss, metrics = self.critic_loss(batch, CriticOutputs(heads, target))
        return metrics | {"grad_norm": gradient_step(self._optimizer, loss, lr, self.config.max_grad_norm)}

    def critic_loss(self, batch: ReplayBatch[Tensor], outputs: CriticOutputs) -> Loss:
        loss, q = self.critic.loss(*outputs), self.critic.q_values(outputs.heads.detach())
        return loss, {"td": loss, "mean_q": self.network.reward_scale * q.mean()}

    def actor_loss(self, batch: ReplayBatch[Tensor], outputs: ActorOutputs) -> Loss:
        """α log π(a | s) − min Q(s, a)"""
        loss = (self._log_alpha.detach().exp() * outputs.log_probability - outputs.q).mean()
        return loss, {"policy": loss}

    def _train_actor(
        self, inputs: list[Tensor], batch: ReplayBatch[Tensor], lr: float, target_entropy: float
    ) -> dict[str, Tensor]:
        """The same step trains the temperature α, which rises while the entropy is too low."""
        config, alpha, action_mask = self.config, self._log_alpha.detach().exp(), batch.action_mask
        with torch.no_grad():
            features = self.critic.encoder(inputs)
        action, log_prob = self.network(inputs, batch.extras["noise"][1], action_mask)
        q = self.critic.joined(self.critic(features, action))
        policy_loss, metrics = self.actor_loss(batch, ActorOutputs(action, log_prob, q))

        entropy = -log_prob.detach().mean()
        wanted = target_entropy * action_mask.sum() / len(action_mask)  # for all of an action's dimensions
        temperature_loss = self._log_alpha * (entropy - wanted)
        gradient_step(
            self._actor_optimizer, policy_loss + temperature_loss, lr, config.max_grad_norm, alone=True
        )
        return metrics | {"entropy": entropy, "temperature": self.network.reward_scale * alpha}
