"""Deep Q-learning (Mnih et al., 2015): double, dueling and n-step. R is the size of a batch.

Its other parts are from Munchausen DQN (Vieillard et al., 2020) and BBF (Schwarzer et al., 2023).
"""

import copy
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from rlrun.agents.policy import PolicyAgent
from rlrun.core.protocols import Agent
from rlrun.core.records import Arrays, LazyMetrics
from rlrun.core.rollout import Rollout
from rlrun.core.saved import Saved
from rlrun.core.seeding import derive_seed
from rlrun.networks.normalizers import Normalizer
from rlrun.networks.optimizer import Loss, gradient_step, mean_metrics
from rlrun.networks.shifts import draw_shifts, shifted
from rlrun.replay.n_step import ReplayBatch
from rlrun.replay.priorities import Priorities
from rlrun.runners.dqn.config import DQNConfig
from rlrun.runners.dqn.network import Fit, QNetwork
from rlrun.runners.replay_feed import ReplayFeed

_LEAST_LOG_PROBABILITY = -20.0  # the Munchausen term is clipped here, as it has no bound of its own
# A gradient step's forward passes. Each has its own shifts.
_ONLINE_BEFORE, _TARGET_AFTER, _ONLINE_AFTER = range(3)


class QOutputs(NamedTuple):
    """The online network's, on a batch's first observations."""

    heads: Tensor  # as its `forward` gives them, with gradients. `advantages` and `log_policy` read them.
    target: Tensor  # [R], or with atoms [R, G, K]
    fit: Fit


class DQN(Saved):
    SAVED = "_optimizer", "_copy", "_explorer.epsilon", "_resets", "*_feed"

    def __init__(self, config: DQNConfig, network: QNetwork, feed: ReplayFeed) -> None:
        self.config, self._network, self._feed = config, network, feed
        self._copy = copy.deepcopy(network)
        # A target that is a moving average plays better than the weights that it follows.
        self.online, self._target = (self._copy, network) if config.tau else (network, self._copy)
        if config.prioritization:
            feed.priorities = Priorities(feed.storage, config.prioritization)
        self._resets = 0
        self._optimizer = config.build_optimizer(self.online, config.weight_decay)
        self._explorer = PolicyAgent(network, temp=0, epsilon=config.epsilon_start, values=False)
        self.agent: Agent = self._explorer
        self.rings = feed.storage.rings

    def update(self, rollout: Rollout, progress: float) -> LazyMetrics:
        config, feed = self.config, self._feed
        if not feed.steps:
            # A world model empties the replay in each round, perhaps before `target_every` is ever reached.
            self._copy.load_state_dict(self._network.state_dict())
        reward, of_bonus = feed.add(rollout)
        metrics = {"epsilon": self._explorer.epsilon} | of_bonus
        for network in self.online, self._target:
            network.value_head.follow_rewards(reward)
        if config.tau:
            self.online.normalizers.load_state_dict(self._network.normalizers.state_dict())
        if feed.steps < config.learning_starts:
            return metrics

        if (due := config.resets_by(progress)) > self._resets:
            self._resets = due
            self.online.reset(derive_seed(feed.seed, "reset", due), config.reset_keep)
            self._target.load_state_dict(self.online.state_dict())
            self._optimizer = config.build_optimizer(self.online, config.weight_decay)
        losses = self._learn(progress)
        if not config.tau and feed.steps // config.target_every > feed.earlier_steps // config.target_every:
            self._target.load_state_dict(self.online.state_dict())
        self._explorer.epsilon = config.epsilon_at(progress)
        return {**metrics, **losses}

    def _learn(self, progress: float) -> LazyMetrics:
        config, online, feed = self.config, self.online, self._feed
        lr, (n_step, gamma) = config.lr_at(config.cycle_progress(progress)), config.horizon_at(progress)
        steps, errors = [], []
        for batch in feed.batches(n_step, gamma, self._draw_shifts):
            heads = self._outputs(online, batch, _ONLINE_BEFORE)
            target = self._td_target(batch, heads)
            fit = online.fit(heads, batch.action, target)
            loss, metrics = self.loss(batch, QOutputs(heads, target, fit))
            norm = gradient_step(self._optimizer, loss, lr, config.max_grad_norm)
            steps.append(metrics | {"grad_norm": norm})
            errors.append(fit.error)
            if config.tau:
                self._follow(config.tau)
        if not steps:
            return {}

        for network in (online, self._target) if config.tau else (online,):
            network.rescale(target, fit.q, batch.extras.get("importance"))
        if feed.priorities:  # once for all batches, since on a GPU it means a wait
            times, agents = np.concatenate(feed.drawn, 1)
            feed.priorities.update(times, agents, torch.cat(errors).cpu().numpy())
        horizon = {"n_step": n_step, "gamma": gamma} if config.anneals else {}
        return {**mean_metrics("loss/", steps), "lr": lr, **horizon}

    def _draw_shifts(self) -> Arrays:
        config, passes = self.config, (2 + self.config.double_q, len(self.online.spec.image_keys))
        if not config.image_shift:
            return {}
        return {"shifts": draw_shifts(passes, self._feed.batch_size, config.image_shift, self._feed.rng)}

    def loss(self, batch: ReplayBatch[Tensor], outputs: QOutputs) -> Loss:
        """The squared TD error, or with atoms the cross-entropy. Priorities weight the rows."""
        fit, target = outputs.fit, outputs.target
        metrics = {"td": fit.loss.detach().mean(), "mean_q": fit.q.mean()}
        if self.config.atoms:
            metrics["at_largest_return"] = (target[..., 0] + target[..., -1]).mean()
        return (fit.loss * batch.extras["importance"] if self._feed.priorities else fit.loss).mean(), metrics

    @torch.no_grad()
    def _td_target(self, batch: ReplayBatch[Tensor], outputs: Tensor) -> Tensor:
        """y = α T log π(a | s) + Σ γᵏ rₖ + γⁿ Σ π(a' | s') (Q_target(s', a') − T log π(a' | s'))

        π is the softmax of Q / T, and greedy at T = 0. In double Q-learning (van Hasselt et al., 2016), the
        online network gives π(· | s'). It always gives π(a | s), which saves a pass.
        """
        config, online, target = self.config, self.online, self._target
        n_step_return, discount, temperature = batch.n_step_return, batch.discount, config.temperature
        later = self._outputs(target, batch, _TARGET_AFTER)
        chooser = online if config.double_q else target
        seen = self._outputs(online, batch, _ONLINE_AFTER) if config.double_q else later
        if temperature:
            log_policy = chooser.log_policy(seen, batch.next_action_mask, temperature)
            probabilities = log_policy.exp()
            n_step_return = n_step_return + discount * temperature * target.entropy(log_policy)
        else:
            probabilities = chooser.greedy(seen, batch.next_action_mask)

        munchausen = n_step_return.new_zeros(len(n_step_return), 1)  # or [R, G], a term for each choice
        if config.munchausen:
            log_policy = online.log_policy(outputs, batch.action_mask, temperature)
            log_probability = log_policy.gather(1, online.options_of(batch.action))
            munchausen = config.munchausen * temperature * log_probability.clamp_(min=_LEAST_LOG_PROBABILITY)
        return target.target(later, probabilities, n_step_return, munchausen, discount)

    def _outputs(self, network: QNetwork, batch: ReplayBatch[Tensor], which: int) -> Tensor:
        parts = [*(batch.observation if which == _ONLINE_BEFORE else batch.next_observation).values()]
        if not self.config.image_shift:
            return network(network.normalized(parts))
        shifts, normalizers = iter(batch.extras["shifts"][which]), cast(list[Normalizer], network.normalizers)
        inputs = [
            shifted(part, normalizer, next(shifts)) if part.ndim > 2 else normalizer(part)
            for normalizer, part in zip(normalizers, parts, strict=True)
        ]
        return network(inputs)

    @torch.no_grad()
    def _follow(self, share: float) -> None:
        target, online = self._target, self.online
        torch._foreach_lerp_([*target.parameters()], [*online.parameters()], share)
        if online.encoder.own:  # it may keep statistics
            for own, followed in zip(target.buffers(), online.buffers(), strict=True):
                own.copy_(followed)
