"""Deep Q-learning (Mnih et al., 2015): double, dueling and n-step. R is the size of a batch.

Its other parts are from Munchausen DQN (Vieillard et al., 2020) and BBF (Schwarzer et al., 2023).
"""

import copy
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.agents.policy import PolicyAgent
from rlrun.core.protocols import Agent, Wrapper
from rlrun.core.records import LazyMetrics, Rollout, State
from rlrun.core.seeding import derive_seed
from rlrun.networks.normalizers import Normalizer
from rlrun.networks.optimizer import Loss, gradient_step, mean_metrics
from rlrun.networks.shifts import draw_shifts, shifted
from rlrun.replay.n_step import NStepBatch
from rlrun.replay.priorities import Priorities
from rlrun.runners.dqn.config import DQNConfig
from rlrun.runners.dqn.network import Fit, QNetwork
from rlrun.runners.replay_batch import ReplayBatch, as_tensors
from rlrun.runners.replay_feed import ReplayFeed

_LEAST_LOG_CHANCE = -20.0  # the Munchausen term is clipped here, as it has no bound of its own
# A gradient step's forward passes. Each has its own shifts.
_ONLINE_BEFORE, _TARGET_AFTER, _ONLINE_AFTER = range(3)


class QOutputs(NamedTuple):
    """The online network's, on a batch's first observations."""

    heads: Tensor  # as its `forward` gives them, with gradients. `advantages` and `policy` read them.
    target: Tensor  # [R], or with atoms [R, G, K]
    fit: Fit


class DQN:
    def __init__(
        self, config: DQNConfig, network: QNetwork, wrapper: Wrapper | None, feed: ReplayFeed
    ) -> None:
        self.config, self._network, self._wrapper, self._feed = config, network, wrapper, feed
        self._copy = copy.deepcopy(network)
        # A target that is a moving average plays better than the weights that it follows.
        self.online, self._target = (self._copy, network) if config.tau else (network, self._copy)
        self._priorities = Priorities(feed.storage, config.prioritization) if config.prioritization else None
        self._resets = 0
        self._optimizer = config.build_optimizer(self.online, config.weight_decay)
        self._explorer = PolicyAgent(network, temp=0, epsilon=config.epsilon_start)
        self.agent: Agent = self._explorer
        if config.munchausen:
            feed.storage.keep_masks()
        self.rings = feed.storage.rings

    def update(self, rollout: Rollout, progress: float) -> LazyMetrics:
        config, feed = self.config, self._feed
        if not feed.steps:
            # A world model empties the replay in each round, perhaps before `target_every` is ever reached.
            self._copy.load_state_dict(self._network.state_dict())
        figures: LazyMetrics = {"epsilon": self._explorer.epsilon}
        reward, metrics = feed.add(rollout, self._network, self._wrapper)
        figures = {**figures, **metrics}
        for network in self.online, self._target:
            network.value_head.follow_rewards(rollout.of_transitions(reward))
        if config.tau:
            self.online.normalizers.load_state_dict(self._network.normalizers.state_dict())
        if self._priorities:
            self._priorities.take_in(len(rollout.reward))
        if feed.steps < config.learning_starts:
            return figures

        if (due := config.resets_by(progress)) > self._resets:
            self._resets = due
            self.online.reset(derive_seed(feed.seed, "reset", due), config.reset_keep)
            self._target.load_state_dict(self.online.state_dict())
            self._optimizer = config.build_optimizer(self.online, config.weight_decay)
        figures = {**figures, **self._learn(progress)}
        if not config.tau and feed.steps // config.target_every > feed.earlier_steps // config.target_every:
            self._target.load_state_dict(self.online.state_dict())
        self._explorer.epsilon = config.epsilon_at(progress)
        return figures

    def _learn(self, progress: float) -> LazyMetrics:
        config, online, priorities = self.config, self.online, self._priorities
        lr, (n_step, gamma) = config.lr_at(config.cycle_progress(progress)), config.horizon_at(progress)
        steps, places, errors = [], [], []
        for drawn in self._feed.batches(n_step, priorities):
            batch = self._as_tensors(drawn, gamma)
            metrics, (_, target, fit) = self._gradient_step(batch, lr)
            steps.append(metrics)
            places.append((drawn.first, drawn.lane))
            errors.append(fit.error)
        if not steps:
            return {}

        for network in (online, self._target) if config.tau else (online,):
            network.rescale(target, fit.q, batch.extras.get("importance"))
        if priorities:  # once for all batches, since on a GPU it means a wait
            first, lane = np.concatenate(places, 1)
            priorities.update(first, lane, torch.cat(errors).cpu().numpy())
        horizon = {"n_step": n_step, "gamma": gamma} if config.anneals else {}
        return {**mean_metrics("loss/", steps), "lr": lr, **horizon}

    def _as_tensors(self, drawn: NStepBatch, gamma: float) -> ReplayBatch:
        config, extras = self.config, {}
        if self._priorities:
            extras["importance"] = self._priorities.importance(drawn.first, drawn.lane)  # [R]
        if config.munchausen:
            extras["action_mask"] = self.rings["legal_before"].at(drawn.first, drawn.lane)  # [R, A]
        if config.image_shift:
            passes = 2 + config.double_q, sum(part.ndim > 2 for part in drawn.before.values())
            extras["shifts"] = draw_shifts(passes, config.batch_size, config.image_shift, self._feed.rng)
        return as_tensors(drawn, self.online, gamma, self._wrapper, extras)

    def _gradient_step(self, batch: ReplayBatch, lr: float) -> tuple[dict[str, Tensor], QOutputs]:
        heads = self._outputs(self.online, batch, _ONLINE_BEFORE)
        target = self._td_target(batch, heads)
        outputs = QOutputs(heads, target, self.online.fit(heads, batch.action, target))
        loss, metrics = self.loss(batch, outputs)
        norm = gradient_step(self._optimizer, loss, lr, self.config.max_grad_norm)
        if self.config.tau:
            self._follow(self.config.tau)
        return metrics | {"grad_norm": norm}, outputs

    def loss(self, batch: ReplayBatch, outputs: QOutputs) -> Loss:
        """The squared TD error, or with atoms the cross-entropy. Priorities weight the rows."""
        fit, target = outputs.fit, outputs.target
        metrics = {"td": fit.loss.detach().mean(), "mean_q": fit.q.mean()}
        if self.config.atoms:
            metrics["at_largest_return"] = (target[..., 0] + target[..., -1]).mean()
        return (fit.loss * batch.extras["importance"] if self._priorities else fit.loss).mean(), metrics

    @torch.no_grad()
    def _td_target(self, batch: ReplayBatch, outputs: Tensor) -> Tensor:
        """y = α T log π(a | s) + Σ γᵏ rₖ + γⁿ Σ π(a' | s') (Q_target(s', a') − T log π(a' | s'))

        π is the softmax of Q / T, and greedy at T = 0. In double Q-learning (van Hasselt et al., 2016), the
        online network gives π(· | s'). It always gives π(a | s), which saves a pass.
        """
        config, online, target = self.config, self.online, self._target
        earned, discount, temperature = batch.earned, batch.discount, config.temperature
        later = self._outputs(target, batch, _TARGET_AFTER)
        chooser = online if config.double_q else target
        seen = self._outputs(online, batch, _ONLINE_AFTER) if config.double_q else later
        policy = chooser.policy(seen, batch.next_action_mask, temperature or 1)
        chances = policy.log_probs.exp() if temperature else target.one_hot(policy.mode())
        if temperature:
            earned = earned + discount * temperature * target.entropy(policy)

        munchausen = earned.new_zeros(len(earned), 1)  # or [R, G], a term for each choice
        if config.munchausen:
            before = online.policy(outputs, batch.extras["action_mask"], temperature)
            log_chances = before.log_probs.gather(1, batch.action)
            munchausen = config.munchausen * temperature * log_chances.clamp_(min=_LEAST_LOG_CHANCE)
        return target.target(later, chances, earned, munchausen, discount)

    def _outputs(self, network: QNetwork, batch: ReplayBatch, which: int) -> Tensor:
        parts = batch.before if which == _ONLINE_BEFORE else batch.after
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

    def _parts(self) -> dict[str, nn.Module | Priorities]:
        copied = "online" if self.config.tau else "target"
        return {copied: self._copy, **({"priorities": self._priorities} if self._priorities else {})}

    def state_dict(self) -> State:
        return {
            "optimizer": self._optimizer.state_dict(),
            **{name: part.state_dict() for name, part in self._parts().items()},
            "epsilon": self._explorer.epsilon,
            "resets": self._resets,
            **self._feed.state_dict(),
        }

    def load_state_dict(self, state: State) -> None:
        self._optimizer.load_state_dict(state["optimizer"])
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        self._explorer.epsilon, self._resets = state["epsilon"], state.get("resets", 0)
        self._feed.load_state_dict(state)
