"""Deep Q-learning (Mnih et al., 2015): double, dueling and n-step. R is the size of a batch.

Its other parts are from Munchausen DQN (Vieillard et al., 2020) and BBF (Schwarzer et al., 2023).
"""

import copy
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.agents.policy import PolicyAgent
from rlrun.core.protocols import Agent, Wrapper
from rlrun.core.records import Array, Arrays, Figures, Rollout, State
from rlrun.core.seeding import derive_seed
from rlrun.networks.normalizers import Normalizer
from rlrun.networks.optimizer import gradient_step, mean_figures
from rlrun.networks.shifts import shifted
from rlrun.replay.n_step import NStepBatch
from rlrun.replay.priorities import Priorities
from rlrun.runners.dqn.config import DQNConfig
from rlrun.runners.dqn.network import QNetwork
from rlrun.runners.replay_feed import ReplayFeed

_LEAST_LOG_CHANCE = -20.0  # the Munchausen term is clipped here, as it has no bound of its own


class DQN:
    def __init__(
        self, config: DQNConfig, network: QNetwork, wrapper: Wrapper | None, feed: ReplayFeed
    ) -> None:
        self._config, self._network, self._wrapper, self._feed = config, network, wrapper, feed
        self._copy = copy.deepcopy(network)
        # A target that is a moving average plays better than the weights that it follows.
        self._online, self._target = (self._copy, network) if config.tau else (network, self._copy)
        self._priorities = Priorities(feed.storage, config.prioritization) if config.prioritization else None
        self._resets = 0
        self._optimizer = config.build_optimizer(self._online, config.weight_decay)
        self._explorer = PolicyAgent(network, temp=0, epsilon=config.epsilon_start)
        self.agent: Agent = self._explorer
        if config.munchausen:
            feed.storage.keep_masks()
        self.rings = feed.storage.rings

    def update(self, rollout: Rollout, progress: float) -> Figures:
        config, feed = self._config, self._feed
        if not feed.steps:
            # A world model empties the replay in each round, perhaps before `target_every` is ever reached.
            self._copy.load_state_dict(self._network.state_dict())
        figures: Figures = {"epsilon": self._explorer.epsilon}
        figures = {**figures, **feed.add(rollout, self._network, self._wrapper)[1]}
        if config.tau:
            self._online.normalizers.load_state_dict(self._network.normalizers.state_dict())
        if self._priorities:
            self._priorities.take_in(len(rollout.reward))
        if feed.steps < config.learning_starts:
            return figures

        if (due := config.resets_by(progress)) > self._resets:
            self._resets = due
            self._online.reset(derive_seed(feed.seed, "reset", due), config.reset_keep)
            self._target.load_state_dict(self._online.state_dict())
            self._optimizer = config.build_optimizer(self._online, config.weight_decay)
        figures = {**figures, **self._learn(progress)}
        if not config.tau and feed.steps // config.target_every > feed.earlier_steps // config.target_every:
            self._target.load_state_dict(self._online.state_dict())
        self._explorer.epsilon = config.epsilon_at(progress)
        return figures

    def _learn(self, progress: float) -> Figures:
        config, online, priorities = self._config, self._online, self._priorities
        lr, (n_step, gamma) = config.lr_at(config.cycle_progress(progress)), config.horizon_at(progress)
        steps, drawn, errors, importance = [], [], [], None
        for batch in self._feed.batches(n_step, priorities):
            outputs = self._outputs(online, batch.before)
            action = self._tensor(online.spec.actions.columns(batch.action))
            target = self._td_target(batch, outputs, action, gamma)
            fit = online.fit(outputs, action, target)
            losses, step = fit.loss, {"td": fit.loss.detach().mean(), "mean_q": fit.q.mean()}
            if config.atoms:
                step["at_largest_return"] = (target[..., 0] + target[..., -1]).mean()
            if priorities:
                importance = self._tensor(priorities.importance(batch.first, batch.lane))
                losses = losses * importance
                drawn.append((batch.first, batch.lane))
                errors.append(fit.error)
            loss = losses.mean()
            steps.append(step | {"grad_norm": gradient_step(self._optimizer, loss, lr, config.max_grad_norm)})
            if config.tau:
                self._follow(config.tau)
        if not steps:
            return {}

        for network in (online, self._target) if config.tau else (online,):
            network.rescale(target, fit.q, importance)
        if priorities:  # once for all batches, since on a GPU it means a wait
            first, lane = np.concatenate(drawn, 1)
            priorities.update(first, lane, torch.cat(errors).cpu().numpy())
        horizon = {"n_step": n_step, "gamma": gamma} if config.anneals else {}
        return {**mean_figures("loss/", steps), "lr": lr, **horizon}

    @torch.no_grad()
    def _td_target(self, batch: NStepBatch, outputs: Tensor, action: Tensor, gamma: float) -> Tensor:
        """y = α T log π(a | s) + Σ γᵏ rₖ + γⁿ Σ π(a' | s') (Q_target(s', a') − T log π(a' | s'))

        π is the softmax of Q / T, and greedy at T = 0. In double Q-learning (van Hasselt et al., 2016), the
        online network gives π(· | s'). It always gives π(a | s), which saves a pass.
        """
        config, online, target = self._config, self._online, self._target
        earned, discount = map(self._tensor, batch.returns(gamma, self._wrapper))
        later, temperature = self._outputs(target, batch.after), config.temperature
        chooser, seen = (online, self._outputs(online, batch.after)) if config.double_q else (target, later)
        policy = chooser.policy(seen, self._tensor(batch.next_action_mask), temperature or 1)
        chances = policy.log_probs.exp() if temperature else target.one_hot(policy.mode())
        if temperature:
            earned = earned + discount * temperature * target.entropy(policy)

        munchausen = earned.new_zeros(len(earned), 1)  # or [R, G], a term for each choice
        if config.munchausen:
            legal = self._tensor(self.rings["legal_before"].at(batch.first, batch.lane))
            log_chances = online.policy(outputs, legal, temperature).log_probs.gather(1, action)
            munchausen = config.munchausen * temperature * log_chances.clamp_(min=_LEAST_LOG_CHANCE)
        return target.target(later, chances, earned, munchausen, discount)

    def _outputs(self, network: QNetwork, observations: Arrays) -> Tensor:
        most, parts = self._config.image_shift, network.rows(observations, leading_axes=1)
        normalizers = cast(list[Normalizer], network.normalizers)
        inputs = [
            shifted(part, normalizer, most, self._feed.rng) if most and part.ndim > 2 else normalizer(part)
            for normalizer, part in zip(normalizers, parts, strict=True)
        ]
        return network(inputs)

    @torch.no_grad()
    def _follow(self, share: float) -> None:
        target, online = self._target, self._online
        torch._foreach_lerp_([*target.parameters()], [*online.parameters()], share)
        if online.encoder.own:  # it may keep statistics
            for own, followed in zip(target.buffers(), online.buffers(), strict=True):
                own.copy_(followed)

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self._online.device)

    def _parts(self) -> dict[str, nn.Module | Priorities]:
        copied = "online" if self._config.tau else "target"
        return {copied: self._copy, **({"priorities": self._priorities} if self._priorities else {})}

    def state_dict(self) -> State:
        return {
            "optimizer": self._optimizer.state_dict(),
            **{name: part.state_dict() for name, part in self._parts().items()},
            "epsilon": self._explorer.epsilon,
            "resets": self._resets,
            "rng": self._feed.rng.bit_generator.state,
        }

    def load_state_dict(self, state: State) -> None:
        self._optimizer.load_state_dict(state["optimizer"])
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        self._explorer.epsilon, self._resets = state["epsilon"], state.get("resets", 0)
        self._feed.rng.bit_generator.state = state["rng"]
