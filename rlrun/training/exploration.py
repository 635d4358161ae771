"""Shows whether the agent explores: when it first earns a reward, and where it has been."""

import itertools
from collections import Counter
from statistics import fmean

import numpy as np
from torch import Tensor

from rlrun.core.records import POSITION, Array, Metrics, PositionSpec, State
from rlrun.core.reducer import REDUCER
from rlrun.core.rollout import Rollout
from rlrun.runs.visit_map import Period

Cell = tuple[int, int]

# A run's length is not known beforehand. So visits are counted in periods, which merge in pairs at this many.
_MOST_PERIODS = 24
_FARTHEST_CELL = 2**31


class Exploration:
    def __init__(self, position: PositionSpec | None, num_envs: int) -> None:
        self.first_reward_step: int | None = None
        self._position, self._num_envs = position, num_envs
        self._steps = self._period_steps = 0
        self._periods: list[Counter[Cell]] = []
        self._cells: set[Cell] = set()
        self._rooms: set[int] = set()
        self._of_episodes: list[set[Cell]] = [set() for _ in range(num_envs)]
        self._episode_sizes: list[int] = []  # since the last log row

    def add(self, rollout: Rollout) -> None:
        """Every replica counts the envs of all."""
        if self.first_reward_step is None and len(times := _of_all(rollout.reward > 0).nonzero()[0]):
            self.first_reward_step = self._steps + (int(times[0]) + 1) * self._num_envs
        steps = len(rollout.reward) * self._num_envs
        if self._position and POSITION in rollout.next_observation.privileged:
            position = _of_all(rollout.next_observation.privileged[POSITION][:, :, 0])  # [T, B, 3]
            self._make_room(steps)
            self._count(np.floor(position[..., :2] / self._position.cell_size), _of_all(rollout.last[..., 0]))
            self._rooms.update(map(int, position[..., 2].ravel().tolist()))
        self._steps += steps

    def _make_room(self, rollout_steps: int) -> None:
        self._period_steps = self._period_steps or rollout_steps
        if self._steps >= self._period_steps * len(periods := self._periods):
            if len(periods) == _MOST_PERIODS:
                periods[:] = [
                    first + second for first, second in zip(periods[::2], periods[1::2], strict=True)
                ]
                self._period_steps *= 2
            periods.append(Counter())

    def _count(self, cells: Array, last: Array) -> None:
        """`cells` is [T, B, 2], and `last` [T, B]. A step with a NaN is in no cell."""
        known = ~np.isnan(cells.sum(2))
        cells = np.nan_to_num(cells).clip(-_FARTHEST_CELL, _FARTHEST_CELL).astype(np.int64)

        def path(env: int, start: int = 0, stop: int | None = None) -> list[Cell]:
            return list(map(tuple, cells[start:stop, env][known[start:stop, env]].tolist()))

        visited = list(map(tuple, cells[known].tolist()))
        self._periods[-1].update(visited)
        self._cells.update(visited)
        starts = [0] * self._num_envs
        for time, env in np.argwhere(last).tolist():
            self._episode_sizes.append(len(self._of_episodes[env].union(path(env, starts[env], time + 1))))
            self._of_episodes[env], starts[env] = set(), time + 1
        for env, start in enumerate(starts):
            self._of_episodes[env].update(path(env, start))

    def log_row(self) -> Metrics:
        sizes, self._episode_sizes = self._episode_sizes, []
        metrics = {
            "first_reward_step": self.first_reward_step,
            "cells": len(self._cells),
            "cells_per_episode": sizes and fmean(sizes),
            "rooms": self._position and self._position.has_rooms and len(self._rooms),
        }
        return {f"exploration/{name}": value for name, value in metrics.items() if value}

    def thirds(self) -> list[Period]:
        """Of the run so far, as nearly as the periods allow."""
        if not self._cells:
            return []
        edges = sorted({round(len(self._periods) * third / 3) for third in range(4)})
        return [
            Period(
                start * self._period_steps,
                min(stop * self._period_steps, self._steps),
                _as_array(sum(self._periods[start:stop], Counter())),
            )
            for start, stop in itertools.pairwise(edges)
        ]

    def state_dict(self) -> State:
        return {
            "first_reward_step": self.first_reward_step,
            "steps": self._steps,
            "period_steps": self._period_steps,
            "periods": list(map(_as_array, self._periods)),
            "rooms": sorted(self._rooms),
            "of_episodes": [_as_array(Counter(cells)) for cells in self._of_episodes],
        }

    def load_state_dict(self, state: State) -> None:
        self.first_reward_step, self._rooms = state["first_reward_step"], set(state["rooms"])
        self._steps, self._period_steps = state["steps"], state["period_steps"]
        self._periods = list(map(_as_counter, state["periods"]))
        self._cells = set().union(*self._periods)
        self._of_episodes = [set(_as_counter(each)) for each in state["of_episodes"]]


def _of_all(steps: Tensor) -> Array:
    return REDUCER.concatenate(steps.cpu().numpy(), axis=1)


def _as_array(visits: Counter[Cell]) -> Array:
    """[cells, 3]: x, y and the count."""
    return np.array(sorted((*cell, count) for cell, count in visits.items()), np.int64).reshape(-1, 3)


def _as_counter(array: Array) -> Counter[Cell]:
    return Counter({(x, y): count for x, y, count in array.tolist()})
