"""Takes in rollouts, and hands out the batches that they have earned."""

from collections.abc import Iterator

from rlrun.core.protocols import Wrapper
from rlrun.core.records import ACHIEVED, DESIRED, Array, EnvSpec, Metrics, Rollout, State
from rlrun.core.seeding import derive_rng
from rlrun.core.transitions import by_step, transitions_of
from rlrun.envs.gym.goals import GoalRewards
from rlrun.networks.policy import Policy
from rlrun.replay.hindsight import hindsight_batch
from rlrun.replay.n_step import NStepBatch, n_step_batch
from rlrun.replay.priorities import Priorities
from rlrun.replay.sampling import draw_uniformly
from rlrun.replay.storage import Storage
from rlrun.runners.replay_config import ReplayConfig


class ReplayFeed:
    """Its learner saves its state, and `storage.rings`."""

    def __init__(
        self, config: ReplayConfig, spec: EnvSpec, num_envs: int, seed: int, goals: GoalRewards | None
    ) -> None:
        self._config, self._num_envs, self._goals = config, num_envs, goals
        self.storage = Storage(spec, config.replay_size, num_envs, config.rollout_steps)
        self.seed = seed
        self.rng = derive_rng(seed, "minibatches")
        self.earlier_steps = 0  # before the latest rollout

    @property
    def steps(self) -> int:
        return self.storage.steps * self._num_envs

    def add(self, rollout: Rollout, policy: Policy, wrapper: Wrapper | None) -> tuple[Array, Metrics]:
        """The normalisers and the bonus learn from it. Gives its [T, B, N] rewards, bonus included."""
        self.earlier_steps = self.steps
        self.storage.add(rollout)
        if rollout.is_empty:
            return rollout.reward, {}
        seen = {key: rollout.of_transitions(array[:-1]) for key, array in rollout.observation.arrays.items()}
        policy.update_normalizers(policy.rows(seen, leading_axes=1))
        if self._goals:
            played = transitions_of(rollout)
            terminated = rollout.of_transitions(rollout.terminated)
            self._goals.watch(played.after(ACHIEVED), seen[DESIRED], played.reward, terminated)
            # Most of the goals that are learned from are achieved ones.
            policy.update_normalizers(policy.rows(seen | {DESIRED: seen[ACHIEVED]}, leading_axes=1))
        if not wrapper:
            return rollout.reward, {}
        bonus, metrics = wrapper.score_then_learn(transitions_of(rollout))
        bonus = by_step(bonus, rollout.acted, rollout.reward.shape[1:])
        return wrapper.task_weight * rollout.reward + wrapper.bonus_weight * bonus, metrics

    def batches(self, n_step: int, priorities: Priorities | None = None) -> Iterator[NStepBatch]:
        config, storage, rng = self._config, self.storage, self.rng
        per_step = config.replay_ratio / config.batch_size
        count = int(self.steps * per_step) - int(self.earlier_steps * per_step)
        for _ in range(count if self.steps >= config.learning_starts else 0):
            size = config.batch_size
            first, lane = priorities.draw(size, rng) if priorities else draw_uniformly(storage, size, rng)
            if self._goals:
                yield hindsight_batch(storage, first, lane, n_step, config.hindsight, self._goals, rng)
            else:
                yield n_step_batch(storage, first, lane, n_step)

    def state_dict(self) -> State:
        return {"rng": self.rng.bit_generator.state, "goals": self._goals and self._goals.state_dict()}

    def load_state_dict(self, state: State) -> None:
        self.rng.bit_generator.state = state["rng"]
        if self._goals and "goals" in state:
            self._goals.load_state_dict(state["goals"])
