"""Deep Q-learning (Mnih et al., 2015): double, dueling and n-step. R is the size of a batch."""

import copy

import torch
from torch import Tensor
from torch.nn import functional

from rlrun.agents.policy import PolicyAgent
from rlrun.core.protocols import Agent, Wrapper
from rlrun.core.records import Array, Figures, Rollout, State
from rlrun.core.seeding import derive_rng
from rlrun.core.transitions import transitions_of
from rlrun.networks.optimizer import gradient_step, mean_figures
from rlrun.replay.n_step import NStepBatch, n_step_batch
from rlrun.replay.sampling import draw_uniformly
from rlrun.replay.storage import Storage
from rlrun.runners.dqn.config import DQNConfig
from rlrun.runners.dqn.network import QNetwork


class DQN:
    def __init__(
        self, config: DQNConfig, network: QNetwork, wrapper: Wrapper | None, num_envs: int, seed: int
    ) -> None:
        self._config, self._online, self._wrapper, self._num_envs = config, network, wrapper, num_envs
        self._target = copy.deepcopy(network).requires_grad_(False)
        self._optimizer = config.build_optimizer(network)
        self._replay = Storage(network.spec, config.replay_size, num_envs, config.rollout_steps)
        self._rng = derive_rng(seed, "minibatches")
        self._explorer = PolicyAgent(network, temp=0, epsilon=config.epsilon_start)
        self.agent: Agent = self._explorer
        self.rings = self._replay.rings

    def update(self, rollout: Rollout, progress: float) -> Figures:
        config, online = self._config, self._online
        earlier_steps = self._replay.steps * self._num_envs
        if not earlier_steps:
            # A world model empties the replay in each round, perhaps before `target_every` is ever reached.
            self._target.load_state_dict(online.state_dict())
        self._replay.add(rollout)
        steps = self._replay.steps * self._num_envs
        figures: Figures = {"epsilon": self._explorer.epsilon}
        if self._wrapper:
            # This only trains the bonus. Each batch asks for it anew.
            figures = {**figures, **self._wrapper.score_then_learn(transitions_of(rollout))[1]}
        seen = {key: rollout.of_transitions(array[:-1]) for key, array in rollout.observation.arrays.items()}
        online.update_normalizers(online.rows(seen, leading_axes=1))

        if steps >= config.learning_starts:
            batches_per_step = config.replay_ratio / config.batch_size
            if batches := int(steps * batches_per_step) - int(earlier_steps * batches_per_step):
                figures = {**figures, **self._learn(batches, config.lr_at(progress))}
            if steps // config.target_every > earlier_steps // config.target_every:
                self._target.load_state_dict(online.state_dict())
            self._explorer.epsilon = config.epsilon_at(progress)
        return figures

    def _learn(self, batches: int, lr: float) -> Figures:
        config, online, steps = self._config, self._online, []
        for _ in range(batches):
            starts = draw_uniformly(self._replay, config.batch_size, self._rng)
            batch = n_step_batch(self._replay, *starts, config.n_step)
            target = self._td_target(batch)
            action = self._tensor(online.spec.actions.columns(batch.action))
            unit_q = online(online.rows(batch.before, leading_axes=1), action)
            loss = functional.mse_loss(unit_q, online.value_head.to_unit_scale(target))
            norm = gradient_step(self._optimizer, loss, lr, config.max_grad_norm)
            q = online.to_reward_scale(unit_q.detach())
            steps.append({"td": loss, "mean_q": q.mean(), "grad_norm": norm})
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
            "rng": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: State) -> None:
        self._optimizer.load_state_dict(state["optimizer"])
        self._target.load_state_dict(state["target"])
        self._explorer.epsilon = state["epsilon"]
        self._rng.bit_generator.state = state["rng"]
