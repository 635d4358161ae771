"""Takes in rollouts, and hands out the batches that are due for them."""

from collections.abc import Callable, Iterator

import numpy as np
from torch import Tensor

from rlrun.core.protocols import Wrapper
from rlrun.core.records import ACHIEVED, DESIRED, Array, Arrays, Metrics
from rlrun.core.reducer import REDUCER
from rlrun.core.rollout import Rollout
from rlrun.core.saved import Saved
from rlrun.core.transitions import transitions_of
from rlrun.envs.gym.goals import GoalRewards
from rlrun.networks.policy import Policy
from rlrun.networks.transfer import to_device
from rlrun.replay.hindsight import future_goals, relabel
from rlrun.replay.n_step import ReplayBatch, n_step_batch
from rlrun.replay.priorities import Priorities
from rlrun.replay.storage import Storage
from rlrun.runners.advantages import bonus_of
from rlrun.runners.replay_config import ReplayConfig


class ReplayFeed(Saved):
    """Its learner saves its state, and `storage.rings`."""

    SAVED = "rng", "_goals", "priorities"

    def __init__(
        self,
        config: ReplayConfig,
        policy: Policy,
        wrapper: Wrapper | None,
        num_envs: int,
        seed: int,
        goals: GoalRewards | None,
    ) -> None:
        self._config, self._policy, self._wrapper = config, policy, wrapper
        self._envs_of_all, self._goals = num_envs * REDUCER.group.size, goals
        self.batch_size = REDUCER.share(config.batch_size)
        self.storage = Storage(policy.spec, REDUCER.share(config.replay_size), num_envs, config.rollout_steps)
        self.priorities: Priorities | None = None  # a learner may set them
        self.seed = seed
        self.rng = REDUCER.own_rng(seed, "minibatches")
        self.earlier_steps = 0  # before the latest rollout

    @property
    def steps(self) -> int:
        return self.storage.steps * self._envs_of_all

    def add(self, rollout: Rollout) -> tuple[Tensor, Metrics]:
        """The normalisers and the bonus learn from it. Gives its [T, B, N] rewards, bonus included."""
        policy, wrapper, played = self._policy, self._wrapper, rollout.numpy()
        self.earlier_steps = self.steps
        self.storage.add(played)
        if self.priorities:
            self.priorities.take_in(len(played.reward))
        seen = rollout.observation.arrays
        policy.update_normalizers(*policy.rows(seen, rollout.valid))
        if self._goals and played.valid.any():
            moves = transitions_of(played)
            terminated = played.terminated[played.valid]
            self._goals.watch(moves.after(ACHIEVED), moves.before(DESIRED), moves.reward, terminated)
            # Most of the goals that are learned from are achieved ones.
            policy.update_normalizers(*policy.rows(seen | {DESIRED: seen[ACHIEVED]}, rollout.valid))
        if not wrapper:
            return rollout.reward, {}
        bonus, metrics = bonus_of(rollout, wrapper)
        return wrapper.task_weight * rollout.reward + wrapper.bonus_weight * bonus, metrics

    def batches(
        self, n_step: int, gamma: float, extras: Callable[[], Arrays]
    ) -> Iterator[ReplayBatch[Tensor]]:
        """As many as `replay_ratio` asks for. Each travels to the device with the learner's `extras`."""
        config, priorities = self._config, self.priorities
        per_step = config.replay_ratio / config.batch_size
        count = int(self.steps * per_step) - int(self.earlier_steps * per_step)
        self.drawn: list[tuple[Array, Array]] = []  # each batch's steps and agents
        for _ in range(count if self.steps >= config.learning_starts else 0):
            draw = priorities.draw if priorities else self.storage.draw_uniformly
            self.drawn.append(where := draw(self.batch_size, self.rng))
            batch = self._batch(*where, n_step, gamma)
            batch.extras = extras() | ({"importance": priorities.importance(*where)} if priorities else {})
            yield self._on_device(batch)

    def _batch(self, steps: Array, agents: Array, n_step: int, gamma: float) -> ReplayBatch:
        sequences = self.storage.sequences(steps, agents, n_step)
        rows = np.flatnonzero(self.rng.random(len(steps)) < self._config.hindsight) if self._goals else ()
        if not (self._goals and len(rows)):
            return n_step_batch(sequences, gamma, self._wrapper)
        goal = future_goals(self.storage, steps[rows], agents[rows], self.rng)
        relabel(sequences, np.asarray(rows), goal, self._goals)
        batch = n_step_batch(sequences, gamma, self._wrapper)
        batch.observation[DESIRED][rows] = batch.next_observation[DESIRED][rows] = goal
        return batch

    def _on_device(self, batch: ReplayBatch) -> ReplayBatch[Tensor]:
        """In one transfer."""
        fields = [getattr(batch, name) for name in batch.__slots__]
        arrays = [array for each in fields for array in (each.values() if isinstance(each, dict) else [each])]
        moved = iter(to_device(arrays, self._policy.device))
        return ReplayBatch(
            *(
                {key: next(moved) for key in each} if isinstance(each, dict) else next(moved)
                for each in fields
            )  # type: ignore[arg-type]
        )
