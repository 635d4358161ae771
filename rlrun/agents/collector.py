"""Plays training episodes into rollouts, across episode ends and across calls."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from rlrun.agents.player import Player
from rlrun.core.arrays import library_of, on_host, placed_like
from rlrun.core.protocols import Agent, EnvBatch, Progress, Refreshable, RestorableEnvs
from rlrun.core.records import Array, Decision, Observation, State
from rlrun.core.reducer import REDUCER
from rlrun.core.rollout import Rollout
from rlrun.core.sampling import DrawnAhead
from rlrun.core.seeding import EpisodeSeeds, derive_rng
from rlrun.system.stopwatch import Stopwatch


class Collector(Player[EnvBatch]):
    def __init__(self, envs: EnvBatch, agent: Agent, seed: int, progress: Progress | None = None) -> None:
        """`progress` follows the replay of the episodes that a loaded state had in play."""
        self._first_env = first = REDUCER.group.rank * envs.num_envs
        super().__init__(
            envs, agent, [derive_rng(seed, "actions", first + each) for each in range(envs.num_envs)]
        )
        self._seed, self._progress = seed, progress
        self._seeds = envs.seeds = EpisodeSeeds(seed, envs.spec, [0] * envs.num_envs, first)
        self.stopwatch = Stopwatch()
        self.steps = 0  # decisions so far, summed over the envs

    def collect(self, length: int, report: Callable[[int], None] | None = None) -> Rollout:
        """`report` hears the number of steps so far, after each one."""
        envs = self.envs
        if isinstance(self.agent, Refreshable):
            self.agent.refresh()
        if not self._seeds.started[0]:
            self._start(list(range(envs.num_envs)))
            self.stopwatch.restart()  # the simulators' start-up is no part of a step
        self.rngs = DrawnAhead(self.rngs, length)
        record = _allocated(length, envs.observation, self.decision())

        for time in range(length):
            decision = self.decision()
            record.observation.put(time, envs.observation)
            record.first[time], record.memory[time] = self.first, self.memory
            record.action[time], record.distribution[time] = decision.action, decision.distribution
            record.value[time], record.next_memory[time] = decision.value, decision.memory
            self.stopwatch.lap("inference")

            self.steps += envs.num_envs
            step = self.step()
            record.next_observation.put(time, step.next_observation)
            record.reward[time], record.env_bonus[time] = step.reward, step.env_bonus
            record.terminal[time], record.last[time] = step.terminal, step.last
            record.episodes += [(time, episode) for episode in step.episodes]
            self.stopwatch.lap("simulator")
            if report:
                report(self.steps)

        record.valid[:] = record.observation.present  # all who are present act at once
        if envs.spec.team_reward:
            record.reward[:] = record.reward.mean(-1, keepdims=True)
        record.reward[:] = record.valid * (
            record.reward.clip(-1, 1) if envs.spec.clip_rewards else record.reward
        )
        return record.map(torch.as_tensor)

    def _start(self, indices: list[int]) -> None:
        self.envs.start(self._seeds.take(indices))
        self.forget(indices)
        present = self.envs.observation.present  # a tensor, if the env's data stays on its device
        self.memory, self.first = placed_like(self.memory, present), placed_like(self.first, present)

    def state_dict(self) -> State:
        assert isinstance(self.envs, RestorableEnvs)
        return {
            "steps": self.steps,
            "rngs": json.dumps([rng.bit_generator.state for rng in self.rngs]),  # torch is slow on many dicts
            "episodes_started": list(self._seeds.started),
            "memory": on_host(self.memory).copy(),
            "first": on_host(self.first).copy(),
            "envs": self.envs.state_dict(),
        }

    def load_state_dict(self, state: State) -> None:
        self.steps = state["steps"]
        for rng, saved in zip(self.rngs, json.loads(state["rngs"]), strict=True):
            rng.bit_generator.state = saved
        started = list(state["episodes_started"])
        self._seeds = self.envs.seeds = EpisodeSeeds(self._seed, self.envs.spec, started, self._first_env)
        self.memory[:], self.first[:] = np.asarray(state["memory"]), np.asarray(state["first"])
        assert isinstance(self.envs, RestorableEnvs)
        if lost := self.envs.restore(state["envs"], self._progress):
            self._start(lost)


def _allocated(length: int, observation: Observation, decision: Decision) -> Rollout[Array]:
    """A new record for each rollout, because a runner may keep the last one."""

    xp = library_of(observation.present)

    def like(array: Array, dtype: Any = None) -> Array:
        return xp.empty((length, *array.shape), dtype=dtype or array.dtype, device=observation.present.device)

    return Rollout(
        observation=observation.map(like),
        next_observation=observation.map(like),
        action=like(decision.action),
        **{name: like(observation.present, xp.float32) for name in ("reward", "env_bonus")},  # type: ignore[arg-type]
        **{name: like(observation.present) for name in ("valid", "first", "terminal", "last")},  # type: ignore[arg-type]
        distribution=like(decision.distribution, xp.float32),
        value=like(decision.value, xp.float32),
        memory=like(decision.memory),
        next_memory=like(decision.memory),
    )
