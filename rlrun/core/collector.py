"""The one collector: acts, steps and records, across episode ends and across calls."""

from collections.abc import Callable

import numpy as np

from rlrun.core.protocols import Agent, EnvBatch, Progress, Refreshable, RestorableEnvs
from rlrun.core.records import Array, Endings, Episode, EpisodeStart, Observation, Rollout, State
from rlrun.core.seeding import derive_rng, derive_seed
from rlrun.system.stopwatch import Stopwatch


class Collector:
    def __init__(self, envs: EnvBatch, agent: Agent, seed: int, progress: Progress | None = None) -> None:
        """`progress` follows the replay of the episodes that a loaded state had in play."""
        self._progress = progress
        self.envs = envs
        self.agent = agent
        self.stopwatch = Stopwatch()
        self.steps = 0  # decisions so far, summed over the envs
        self._seed = seed
        self._rngs = [derive_rng(seed, "actions", index) for index in range(envs.num_envs)]
        self._episodes_started = [0] * envs.num_envs
        self._memory = np.zeros((envs.num_envs, envs.spec.num_agents, agent.memory_size), np.float32)

    def collect(self, length: int, report: Callable[[int], None] | None = None) -> Rollout:
        """`report` hears the number of steps so far, after each one."""
        if isinstance(self.agent, Refreshable):
            self.agent.refresh()
        if not self._episodes_started[0]:
            self._start_episodes(list(range(self.envs.num_envs)))
            self.stopwatch.restart()  # the simulators' start-up is no part of a step
        observations, memories, decisions, steps = [self.envs.observation], [self._memory], [], []
        episodes: list[tuple[int, Episode]] = []
        end_times: list[int] = []
        end_envs: list[int] = []
        # The empty first entries give the arrays their shapes when no episode ends.
        end_observations, end_memories = [observations[0].select([])], [self._memory[:0]]

        for time in range(length):
            decision = self.agent.act(observations[-1], self._memory, self._rngs)
            self._memory = decision.memory
            self.stopwatch.lap("inference")
            self.steps += self.envs.num_envs
            step = self.envs.step(decision.action)
            if step.ended:
                end_times += [time] * len(step.ended)
                end_envs += step.ended
                end_observations.append(self.envs.observation.select(step.ended))
                end_memories.append(self._memory[step.ended])
                episodes += [(time, episode) for episode in step.episodes]
                self._start_episodes(step.ended)
            observations.append(self.envs.observation)
            memories.append(self._memory)
            decisions.append(decision)
            steps.append(step)
            self.stopwatch.lap("simulator")
            if report:
                report(self.steps)

        reward = np.array([step.reward for step in steps], np.float32)
        if self.envs.spec.team_reward:
            reward[:] = reward.mean(-1, keepdims=True)
        return Rollout(
            observation=_joined(observations, stacked=True),
            action=np.array([decision.action for decision in decisions]),
            distribution=np.array([decision.distribution for decision in decisions], np.float32),
            value=np.array([decision.value for decision in decisions], np.float32),
            reward=reward.clip(-1, 1) if self.envs.spec.clip_rewards else reward,
            env_bonus=np.array([step.env_bonus for step in steps]),
            terminated=np.array([step.terminated for step in steps]),
            truncated=np.array([step.truncated for step in steps]),
            life_lost=np.array([step.life_lost for step in steps]),
            memory=np.array(memories),
            endings=Endings(
                time=np.array(end_times, np.int64),
                env=np.array(end_envs, np.int64),
                observation=_joined(end_observations, stacked=False),
                memory=np.concatenate(end_memories),
            ),
            episodes=episodes,
            position=None if steps[0].position is None else np.array([step.position for step in steps]),
        )

    def _start_episodes(self, indices: list[int]) -> None:
        starts = {}
        for index in indices:
            seed = derive_seed(self._seed, "training", index, self._episodes_started[index])
            starts[index] = EpisodeStart(seed)
            self._episodes_started[index] += 1
        self._memory = self._memory.copy()  # the rollout may hold the same array for an earlier step
        self._memory[indices] = 0
        self.envs.start(starts)

    def state_dict(self) -> State:
        assert isinstance(self.envs, RestorableEnvs)
        return {
            "steps": self.steps,
            "rngs": [rng.bit_generator.state for rng in self._rngs],
            "episodes_started": list(self._episodes_started),
            "memory": self._memory.copy(),
            "envs": self.envs.state_dict(),
        }

    def load_state_dict(self, state: State) -> None:
        assert isinstance(self.envs, RestorableEnvs)
        self.steps = state["steps"]
        for rng, saved in zip(self._rngs, state["rngs"], strict=True):
            rng.bit_generator.state = saved
        self._episodes_started = list(state["episodes_started"])
        self._memory = np.asarray(state["memory"]).copy()
        if lost := self.envs.restore(state["envs"], self._progress):
            self._start_episodes(lost)


def _joined(observations: list[Observation], stacked: bool) -> Observation:
    def join(arrays: list[Array]) -> Array:
        return np.array(arrays) if stacked else np.concatenate(arrays)

    arrays = {key: join([each.arrays[key] for each in observations]) for key in observations[0].arrays}
    present = [each.present for each in observations if each.present is not None]
    hidden = [each.hidden for each in observations if each.hidden is not None]
    masks = join([each.action_mask for each in observations])
    return Observation(arrays, masks, join(present) if present else None, join(hidden) if hidden else None)
