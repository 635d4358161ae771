"""The simulator as a model: copies of a live game, in envs of their own. C is the number of copies."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from rlrun.agents.random import RandomAgent
from rlrun.core.errors import EnvError, UsageError
from rlrun.core.planning import Position
from rlrun.core.records import Array, EpisodeStart, Observation, Step, observation_digest
from rlrun.core.seeding import derive_rng
from rlrun.envs.batch.simulators import SimulatorBatch
from rlrun.envs.batch.slots import SnapshotStart
from rlrun.envs.config import EnvConfig
from rlrun.envs.state.snapshots import ReplayedEnvConfig

logger = logging.getLogger(__name__)

_TRIAL_STEPS = 24
_STEPS_BETWEEN_TRIAL_COPIES = 8


class UnfaithfulCopy(UsageError):
    def __init__(self, label: str, reason: str) -> None:
        super().__init__(
            f"{label} cannot be copied faithfully, so a planner cannot use it: {reason}\n"
            "An episode must depend on nothing but its seed and its actions: draw random numbers from the "
            "env's np_random. If it does, try agent.copy_by=replay."
        )
        self.reason = reason


class SimulatorModel:
    """One env of the batch follows the live game move by move, and the others are copied from it.

    So the live env is never asked for anything, and at each root the follower is checked against it.
    """

    def __init__(self, envs: SimulatorBatch, reseed: bool) -> None:
        self.spec = envs.spec
        self.foresight, self.stochastic = not reseed, reseed
        *self._slots, self._follower = envs.indices_by_turn()
        self.width = len(self._slots)
        self._envs = envs
        self._rows: list[int] = []  # the slots that hold the copies
        self._root = b""
        self._at_root: list[int] = []  # rows that were copied from the root, and have not moved
        self._foreseen: dict[bytes, str] = {}  # where they said that each action leads

    def state_at(self, position: Position) -> bytes:
        envs, follower = self._envs, self._follower
        known = envs.position(follower)
        done = 0 if known is None else len(known.actions)
        if not (
            known and known.start == position.start and np.array_equal(known.actions, position.actions[:done])
        ):
            envs.start({follower: position.start})
            done, self._foreseen = 0, {}
        for action in position.actions[done:].astype(self.spec.actions.dtype):
            self._move([follower], action[None])
            foreseen, self._foreseen = self._foreseen.get(action.tobytes()), {}
            if foreseen not in (None, self._digest(follower)):
                raise UnfaithfulCopy(
                    envs.label, "a copy foresaw another observation than the game then showed."
                )
        if self._digest(follower) != observation_digest(position.observation, 0):
            raise UnfaithfulCopy(envs.label, "the same seed and actions led to another observation.")
        self._root = envs.snapshots([follower])[follower]
        return self._root

    def copy(self, states: Sequence[bytes], seeds: Sequence[int]) -> None:
        self._rows = self._slots[: len(states)]
        self._envs.start(
            {
                slot: SnapshotStart(seed, snapshot=state, reseed=not self.foresight)
                for slot, state, seed in zip(self._rows, states, seeds, strict=True)
            }
        )
        self._at_root = [row for row, state in enumerate(states) if state is self._root and self.foresight]
        self.observation: Observation = self._envs.observation.select(self._rows)

    def step(self, action: Array, moving: Array | None = None) -> Step:
        rows, moving = self._rows, np.ones(len(action), bool) if moving is None else moving
        step = self._move(np.compress(moving, rows), action[moving])
        for row in filter(moving.__getitem__, self._at_root):
            if (key := action[row].tobytes()) not in self._foreseen:
                self._foreseen[key] = self._digest(rows[row])
        self._at_root = []
        self.observation = step.next_observation.select(rows)
        arrays = step.reward[rows], step.env_bonus[rows], step.terminal[rows], step.last[rows]
        return Step(self.observation, *arrays, ended=[], episodes=[])

    def states(self, rows: Sequence[int]) -> list[bytes]:
        slots = [self._rows[row] for row in rows]
        snapshots = self._envs.snapshots(slots)
        return [snapshots[slot] for slot in slots]

    def picture(self) -> Array:
        return self._envs.render(self._rows[0])

    def try_out(self) -> None:
        """Play a few moves in one env beside a twin, and then beside copies. Raise if they part."""
        envs, original, twin = self._envs, self._follower, self._slots[0]
        agent, rng = RandomAgent(self.spec.actions), derive_rng(0, "trial")
        for copying, other in ((False, "a second env with the same seed"), (True, "a copy")):
            for time in range(_TRIAL_STEPS):
                if fresh := not time or envs.position(original) is None:
                    envs.start({original: EpisodeStart(time), twin: EpisodeStart(time)})
                if copying and (fresh or time % _STEPS_BETWEEN_TRIAL_COPIES == 0):
                    envs.start(
                        {twin: EpisodeStart(_TRIAL_STEPS + time)}
                    )  # so that it has something to forget
                    self._copy_or_explain(original, twin)
                action = agent.act(envs.observation.select([original]), np.zeros((1, 1, 0)), [rng]).action
                if not self._move_alike(original, twin, action):
                    raise UnfaithfulCopy(envs.label, f"{other} went another way on the same actions.")

    def _move_alike(self, first: int, second: int, action: Array) -> bool:
        if self._digest(first) != self._digest(second):
            return False
        step = self._move([first, second], action)
        outcomes = step.reward, step.terminal, step.last
        same = all(np.array_equal(each[first], each[second]) for each in outcomes)
        return same and self._digest(first) == self._digest(second)

    def _copy_or_explain(self, original: int, twin: int) -> None:
        try:
            snapshot = self._envs.snapshots([original])[original]
            self._envs.start({twin: SnapshotStart(0, snapshot=snapshot, reseed=False)})
        except EnvError as error:
            cause = str(error).splitlines()[-1]
            raise UnfaithfulCopy(self._envs.label, f"its state cannot be saved ({cause}).") from error

    def _move(self, slots: Sequence[int] | Array, action: Array) -> Step:
        spec, count = self.spec.actions, self._envs.num_envs
        actions, moving = np.zeros((count, 1, *spec.shape), spec.dtype), np.zeros(count, bool)
        actions[slots], moving[slots] = action, True
        return self._envs.step(actions, moving)

    def _digest(self, slot: int) -> str:
        return observation_digest(self._envs.observation, slot)


@contextlib.contextmanager
def simulator_model(
    config: EnvConfig,
    width: int,
    *,
    copy_by: Literal["auto", "snapshot", "replay"] = "auto",
    reseed: bool = False,
    workers: int | None = None,
    timeout: float = 30.0,
    render: bool = False,
) -> Iterator[SimulatorModel]:
    """A model that has passed its trial. `auto` falls back from snapshots on replaying the episode."""
    for way in ("snapshot", "replay") if copy_by == "auto" else (copy_by,):
        if way == "replay" and reseed:
            raise UsageError(
                f"agent.reseed=true needs snapshots, and {config.label} is copied by replaying its episode, "
                "which replays its random numbers too. Leave agent.reseed out."
            )
        copied = ReplayedEnvConfig(env=config) if way == "replay" else config
        with SimulatorBatch(
            copied, width + 1, workers=workers, timeout=timeout, render=render, keeps_the_past=False
        ) as envs:
            model = SimulatorModel(envs, reseed)
            try:
                model.try_out()
            except UnfaithfulCopy as error:
                if way == "replay" or copy_by != "auto":
                    raise
                logger.info(
                    f"Snapshots of {config.label} do not work: {error.reason} Trying replay, which is slower."
                )
                continue
            yield model
            return
