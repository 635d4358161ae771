"""Deep Q-learning (Mnih et al., 2015): double, dueling and n-step. R is the size of a batch."""

import copy

import torch
from torch import Tensor
from torch.nn import functional

from rlrun.agents.policy import PolicyAgent
from rlrun.core.protocols import Agent, Wrapper
from rlrun.core.records import Array, Figures, Rollout, State
from rlrun.networks.optimizer import gradient_step, mean_figures
from rlrun.replay.n_step import NStepBatch
from rlrun.runners.dqn.config import DQNConfig
from rlrun.runners.dqn.network import QNetwork
from rlrun.runners.replay_feed import ReplayFeed


class DQN:
    def __init__(
        self, config: DQNConfig, network: QNetwork, wrapper: Wrapper | None, feed: ReplayFeed
    ) -> None:
        self._config, self._online, self._wrapper, self._feed = config, network, wrapper, feed
        self._target = copy.deepcopy(network).requires_grad_(False)
        self._optimizer = config.build_optimizer(network)
        self._explorer = PolicyAgent(network, temp=0, epsilon=config.epsilon_start)
        self.agent: Agent = self._explorer
        self.rings = feed.storage.rings

    def update(self, rollout: Rollout, progress: float) -> Figures:
        config, online, feed = self._config, self._online, self._feed
        if not feed.steps:
            # A world model empties the replay in each round, perhaps before `target_every` is ever reached.
            self._target.load_state_dict(online.state_dict())
        figures: Figures = {"epsilon": self._explorer.epsilon, **feed.add(rollout, online, self._wrapper)[1]}

        if feed.steps >= config.learning_starts:
            figures = {**figures, **self._learn(config.lr_at(progress))}
            if feed.steps // config.target_every > feed.earlier_steps // config.target_every:
                self._target.load_state_dict(online.state_dict())
            self._explorer.epsilon = config.epsilon_at(progress)
        return figures

    def _learn(self, lr: float) -> Figures:
        config, online, steps = self._config, self._online, []
        for batch in self._feed.batches():
            target = self._td_target(batch)

            action = self._tensor(online.spec.actions.columns(batch.action))
            unit_q = online(online.rows(batch.before, leading_axes=1), action)
            loss = functional.mse_loss(unit_q, online.value_head.to_unit_scale(target))
            norm = gradient_step(self._optimizer, loss, lr, config.max_grad_norm)

            q = online.to_reward_scale(unit_q.detach())
            steps.append({"td": loss, "mean_q": q.mean(), "grad_norm": norm})
        if not steps:
            return {}
        online.rescale(target, q)
        return {**mean_figures("loss/", steps), "lr": lr}

    @torch.no_grad()
    def _td_target(self, batch: NStepBatch) -> Tensor:
        """[R] Σ γᵏ rₖ + γⁿ Q_target(s', argmax Q(s', ·)), as in van Hasselt et al. (2016)."""
        earned, discount = map(self._tensor, batch.returns(self._config.gamma, self._wrapper))
        after = self._online.rows(batch.after, leading_axes=1)
        best = self._online.greedy_action(after, self._tensor(batch.next_action_mask))
        return earned + discount * self._target.to_reward_scale(self._target(after, best))

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self._online.device)

    def state_dict(self) -> State:
        return {
            "optimizer": self._optimizer.state_dict(),
            "target": self._target.state_dict(),
            "epsilon": self._explorer.epsilon,
            "rng": self._feed.rng.bit_generator.state,
        }

    def load_state_dict(self, state: State) -> None:
        self._optimizer.load_state_dict(state["optimizer"])
        self._target.load_state_dict(state["target"])
        self._explorer.epsilon = state["epsilon"]
        self._feed.rng.bit_generator.state = state["rng"]
