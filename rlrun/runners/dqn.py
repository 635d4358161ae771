"""Deep Q-learning (Mnih et al., 2015): double, dueling and n-step. R is the size of a batch."""

import copy

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rlrun.agents.policy import PolicyAgent
from rlrun.core.moves import moves_of
from rlrun.core.protocols import Agent, Wrapper
from rlrun.core.records import Array, Metrics, Rollout, State
from rlrun.core.seeding import derive_rng
from rlrun.networks.q_policy import QPolicy, q_values
from rlrun.runners.config import DQNConfig
from rlrun.runners.replay import Replay, Stretches


class DQN:
    def __init__(
        self, config: DQNConfig, policy: QPolicy, wrapper: Wrapper | None, num_envs: int, seed: int
    ) -> None:
        self._config = config
        self._policy = policy
        self._wrapper = wrapper
        self._num_envs = num_envs
        self._target = copy.deepcopy(policy).requires_grad_(False)
        self._optimizer = config.build_optimizer(policy, "DQN")
        self._replay = Replay(policy.spec, config.replay_size, num_envs, config.rollout_steps)
        self.rings = self._replay.rings
        self._actor = PolicyAgent(policy, temp=0, epsilon=config.epsilon_start)
        self.agent: Agent = self._actor
        self._rng = derive_rng(seed, "minibatches")

    def update(self, rollout: Rollout, progress: float) -> Metrics:
        config, policy = self._config, self._policy
        earlier_steps = self._replay.steps * self._num_envs
        if not earlier_steps:
            # A world model empties the replay in each round, perhaps before `target_every` is ever reached.
            self._target.load_state_dict(policy.state_dict())
        self._replay.add(rollout)
        steps = self._replay.steps * self._num_envs
        metrics = {"epsilon": self._actor.epsilon}
        if self._wrapper:
            # This only trains the bonus. Each batch asks for it anew.
            metrics |= self._wrapper.score_then_learn(moves_of(rollout))[1]
        seen = {key: rollout.of_moves(array[:-1]) for key, array in rollout.observation.arrays.items()}
        policy.update_normalizers(policy.rows(seen, leading_axes=1))

        if steps >= config.learning_starts:
            batches_per_step = config.replay_ratio / config.batch_size
            if batches := int(steps * batches_per_step) - int(earlier_steps * batches_per_step):
                metrics |= self._learn(batches, config.lr_at(progress))
            if steps // config.target_every > earlier_steps // config.target_every:
                self._target.load_state_dict(policy.state_dict())
            self._actor.epsilon = config.epsilon_at(progress)
        self._actor.refresh()
        return metrics

    def _learn(self, batches: int, lr: float) -> Metrics:
        config, policy, head = self._config, self._policy, self._policy.value_head
        logged = []
        for _ in range(batches):
            stretches = self._replay.draw(config.batch_size, config.n_step, self._rng)
            target = self._targets(stretches)
            scores, value, _ = policy.bind(reward_scale=False)(policy.rows(stretches.before, leading_axes=1))
            unit_q = q_values(scores, value, self._tensor(policy.spec.actions.columns(stretches.action)))
            loss = functional.mse_loss(unit_q, head.to_unit_scale(target))
            norm = self._optimizer.minimize(loss, lr)
            q = head.moments.mean + head.deviation() * unit_q.detach()
            logged.append((loss.item(), q.mean().item(), norm))
        policy.rescale(target, q)
        means = np.mean(logged, 0).tolist()
        return dict(zip(("loss/td", "loss/mean_q", "loss/grad_norm"), means, strict=True)) | {"lr": lr}

    @torch.no_grad()
    def _targets(self, stretches: Stretches) -> Tensor:
        """[R] Σ γᵏ rₖ + γⁿ Q_target(after, argmax Q(after, ·)), as in van Hasselt et al. (2016)."""
        policy, wrapper, reward = self._policy, self._wrapper, stretches.moves.reward
        if wrapper:
            reward = wrapper.task_weight * reward + wrapper.bonus_weight * wrapper.score(stretches.moves)
        earned, weight = (
            self._tensor(each).float() for each in stretches.returns(reward, self._config.gamma)
        )
        after = policy.rows(stretches.after, leading_axes=1)
        scores, _, _ = policy.bind(reward_scale=False)(after)
        best = policy.best_columns(scores, self._tensor(stretches.legal_after))
        scores, value, _ = self._target.bind(reward_scale=True)(after)
        return earned + weight * q_values(scores, value, best)

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self._policy.device)

    def state_dict(self) -> State:
        return {
            "optimizer": self._optimizer.state_dict(),
            "target": self._target.state_dict(),
            "epsilon": self._actor.epsilon,
            "rng": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: State) -> None:
        self._optimizer.load_state_dict(state["optimizer"])
        self._target.load_state_dict(state["target"])
        self._actor.epsilon = state["epsilon"]
        self._rng.bit_generator.state = state["rng"]
        self._actor.refresh()
