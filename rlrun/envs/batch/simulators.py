"""The batch of real simulators."""

from __future__ import annotations

import contextlib
import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rlrun.core.errors import EnvError, NumericError, SimulatorCrash, UsageError
from rlrun.core.planning import Position
from rlrun.core.protocols import Progress
from rlrun.core.records import (
    Array,
    Episode,
    EpisodeStart,
    Info,
    Observation,
    State,
    Step,
    observation_digest,
)
from rlrun.envs.batch.buffers import Buffers
from rlrun.envs.batch.history import EpisodeHistory
from rlrun.envs.batch.links import Link, LocalLink, WorkerLink
from rlrun.envs.config import EnvConfig
from rlrun.envs.rendering import choose_mujoco_back_end
from rlrun.envs.state.normalizing import Statistics, pooled
from rlrun.system.affinity import one_core_each
from rlrun.system.machine import usable_cores

logger = logging.getLogger(__name__)

MAX_RESTARTS_IN_A_ROW = 3
# Faults count as "in a row" until the batch has made this many steps without one.
_STEPS_TO_FORGIVE = 20


def default_workers(config: EnvConfig) -> int:
    return 0 if config.spec.cheap else usable_cores()


class SimulatorBatch:
    """Steps envs together. No result depends on `workers`, or on simulators dying along the way.

    `workers=0` keeps the envs in this process. `max_steps` caps each episode.
    With `render` they always run in a worker, because a renderer may abort its process.
    With `shares_cores`, other work runs while they step, so the workers stay free to move out of its way.
    Without `revives`, a simulator's crash is an error. Without `keeps_the_past`, only the episodes in play
    can be replayed.
    """

    def __init__(
        self,
        config: EnvConfig,
        num_envs: int,
        *,
        workers: int | None = None,
        timeout: float = 30.0,
        max_steps: int | None = None,
        render: bool = False,
        shares_cores: bool = False,
        revives: bool = True,
        keeps_the_past: bool = True,
    ) -> None:
        self.spec, traits = config.spec, config.spec.traits
        if traits.copies == "one" and num_envs > 1:
            raise UsageError(
                f"Only one copy of {config.label} can be open at a time, and this needs {num_envs}."
            )
        self.remembers = traits.remembers  # training may find that out later than the trial
        self.num_envs = num_envs
        self.exact = True  # false once an env has failed to replay
        self.label = config.label
        self._max_steps, self._revives = max_steps, revives
        self._keeps_the_past = keeps_the_past and traits.tried and traits.repeats
        self._buffers = buffers = Buffers(self.spec, num_envs)
        self._history = EpisodeHistory(self.spec, num_envs, self._keeps_the_past)
        self._float_keys = [key for key, part in self.spec.observation.items() if part.dtype == np.float32]
        self._fault_level = logging.DEBUG if render else logging.WARNING
        if render and self.spec.physics == "mujoco":
            choose_mujoco_back_end()
        self._faults_in_a_row = self._steps_since_fault = 0
        self._lost: set[int] = set()  # envs whose episode could not be replayed after a fault
        self.observation = self._read_observation()

        workers = min(max(default_workers(config) if workers is None else workers, render), num_envs)
        workers = workers if traits.copies == "any" else num_envs
        cores = [] if shares_cores else one_core_each(workers)
        self.workers: list[WorkerLink] = []
        for worker in range(workers):
            indices = range(worker * num_envs // workers, (worker + 1) * num_envs // workers)
            own = cores[worker : worker + 1]
            self.workers.append(WorkerLink(config, render, buffers, indices, timeout, own))
        self._links: list[Link] = [*self.workers] or [LocalLink(config, render, buffers, range(num_envs))]

    def __enter__(self) -> SimulatorBatch:
        return self

    def __exit__(self, *exception: object) -> None:
        for worker in self.workers:
            worker.hang_up()
        for link in self._links:
            link.close()
        self._buffers.close()

    def start(self, starts: Mapping[int, EpisodeStart]) -> None:
        if self.spec.seeds:
            starts = {
                index: replace(each, seed=self.spec.allowed_seed(each.seed)) for index, each in starts.items()
            }
        for index in starts:
            self._history.end(index)
        self._ask("start", dict(starts))
        for index, start in starts.items():
            self._history.begin(index, start)
        self.observation = self._read_observation()

    def step(self, action: Array, moving: Array | None = None) -> Step:
        """Move each env that is in an episode, or just those of them in [B] `moving`."""
        buffers, history = self._buffers, self._history
        moving = history.playing if moving is None else moving & history.playing
        buffers.action[:] = action
        buffers.reward.fill(0)
        buffers.env_bonus.fill(0)
        buffers.flags.fill(False)
        finished: dict[int, Info] = {}
        for answer in self._ask("step", dict.fromkeys(moving.nonzero()[0].tolist())):
            finished.update(answer)

        reward, flags = buffers.reward.copy(), buffers.flags.copy()
        if not np.isfinite(reward).all():
            raise self._not_finite("reward", reward)
        self.observation = self._read_observation()
        history.append(action, reward, moving)
        self._steps_since_fault += 1

        episodes = [self._finish(index, info, capped=False) for index, info in finished.items()]
        if self._max_steps:
            for index in (history.playing & (history.lengths >= self._max_steps)).nonzero()[0].tolist():
                flags[1, index] = True
                episodes.append(self._finish(index, self.ask("counters", index), capped=True))
        ended = [episode.env_index for episode in episodes]
        if self._lost:
            # Their step never happened. Cut them off where they stood, and count no episode.
            lost, self._lost = sorted(self._lost - set(ended)), set()
            flags[1, lost] = True
            ended += lost
        episodes.sort(key=lambda episode: episode.env_index)
        bonus, position = buffers.env_bonus.copy(), buffers.position.copy() if self.spec.position else None
        return Step(reward, bonus, flags[0], flags[1], flags[2], sorted(ended), episodes, position)

    def render(self, index: int) -> Array:
        """[height, width, 3] uint8"""
        return self.ask("render", index)

    def return_so_far(self, index: int) -> float:
        return self._mean_over_agents(self._history.returns, index)

    def position(self, index: int) -> Position | None:
        """None between episodes."""
        if (start := self._history.starts[index]) is None:
            return None
        return Position(start, self._history.actions(index), self.observation.select([index]))

    def snapshots(self, indices: Iterable[int]) -> dict[int, bytes]:
        """For `SnapshotStart`, in any batch of the same env."""
        answers = self._ask("snapshots", dict.fromkeys(indices))
        return {index: snapshot for answer in answers for index, snapshot in answer.items()}

    def indices_by_turn(self) -> list[int]:
        """All envs, in an order whose every beginning is spread evenly over the workers."""
        turns = {index: turn for link in self._links for turn, index in enumerate(link.indices)}
        return sorted(turns, key=turns.__getitem__)

    def attributes(self, index: int) -> dict[str, int]:
        """A checksum of each number that the env holds, but for those that never repeat."""
        (answer,) = self._ask("attributes", {index: None})
        return {name: each for name, each in answer[index].items() if name not in self.spec.traits.unsteady}

    def statistics(self) -> Statistics:
        """Those of the env's own normalisers, over all copies."""
        answers = self._ask("statistics", dict.fromkeys(range(self.num_envs)))
        return pooled([each for answer in answers for each in answer.values()])

    def renew(self, indices: Sequence[int]) -> None:
        """Put envs that have never played in the place of these."""
        history = self._history
        for index in indices:
            history.end(index)
            if history.pasts:
                history.pasts[index].clear()
        self._make_anew(indices)

    def _make_anew(self, indices: Iterable[int]) -> None:
        for index in indices:
            if self.spec.traits.copies == "any":
                self.ask("make", index)
            else:  # its process holds some of its state
                self._links[index].close()
                self._links[index].reopen()

    @contextlib.contextmanager
    def making_room(self) -> Iterator[None]:
        """For another batch. Where only one copy may be open, this one closes, and is replayed afterwards."""
        if self.spec.traits.copies != "one":
            yield
            return
        state = self.state_dict()
        self._links[0].close()
        yield
        self._links[0].reopen()
        self._lost.update(self.restore(state))

    def can_stand_in_for(self, other: SimulatorBatch, index: int) -> bool:
        """Whether env 0, given just the episode that `other` has in play, gets to the same state."""
        (returns,) = self._ask("replay", {0: other._history.episodes(index, with_the_past=False)})
        return (
            np.array_equal(returns[0], other._history.returns[index])
            and self._digest(0) == observation_digest(other.observation, index)
            and self.attributes(0) == other.attributes(index)
        )

    def state_dict(self) -> State:
        if not self.remembers:
            self._history.forget_a_long_past()
        indices = range(self.num_envs)
        return {
            "history": self._history.state_dict(),
            "digests": [observation_digest(self.observation, index) for index in indices],
            "attributes": [self._attribute_digest(index) for index in indices],
            "exact": self.exact,
        }

    def restore(self, state: State, progress: Progress | None = None) -> list[int]:
        """The episodes in play are replayed first. If that is not enough, so are all that came before."""
        saved, indices = EpisodeHistory(self.spec, self.num_envs, self._keeps_the_past), range(self.num_envs)
        saved.load_state_dict(state["history"])
        self.exact, strayed = state["exact"], None

        def replay(with_the_past: bool) -> list[int]:
            episodes = {index: saved.episodes(index, with_the_past) for index in indices}
            steps = sum(len(actions) for each in episodes.values() for _, actions in each)
            answers = self._ask(
                "replay", episodes, self._replay_reporter(progress, steps) if progress else None
            )
            returns = {index: each for answer in answers for index, each in answer.items()}
            return self._strayed(saved, returns, state["digests"])

        if not (self.remembers and saved.pasts):
            strayed = replay(with_the_past=False)
            has_it_all = not self.remembers and all(
                each in (None, self._attribute_digest(index))
                for index, each in enumerate(state["attributes"])
            )
            if saved.pasts and (strayed or not has_it_all):
                self._make_anew(indices)
                strayed = None
            elif not (has_it_all or strayed):
                self._is_no_longer_exact("could not be given its earlier episodes")
        if strayed is None:
            strayed = replay(with_the_past=True)
        self._history = saved
        self._give_up(strayed)
        self.observation = self._read_observation()
        return strayed

    def _attribute_digest(self, index: int) -> str | None:
        if not self.spec.traits.tried:
            return None
        return hashlib.blake2b(
            repr(sorted(self.attributes(index).items())).encode(), digest_size=16
        ).hexdigest()

    def _replay_reporter(self, progress: Progress, steps: int) -> Callable[[], None]:
        progress.begin("Replaying episodes", steps)
        before = max(int(self._buffers.heartbeats.sum()), self.num_envs)  # making an env is a beat too
        return lambda: progress.advance(min(max(int(self._buffers.heartbeats.sum()) - before, 0), steps))

    def _ask(
        self, method: str, arguments: dict[int, Any], while_waiting: Callable[[], None] | None = None
    ) -> list[Any]:
        """Send each link its envs' share of `arguments`, then gather the answers in order."""
        requests = []
        for link in self._links:
            if share := {index: arguments[index] for index in link.indices if index in arguments}:
                link.send(method, share)
                requests.append((link, share))
        return [self._answer(link, method, share, while_waiting) for link, share in requests]

    def ask(self, method: str, index: int) -> Any:
        """Call a method of `Host` for one env."""
        link = next(link for link in self._links if index in link.indices)
        link.send(method, index)
        return self._answer(link, method, index)

    def _answer(
        self, link: Link, method: str, argument: Any, while_waiting: Callable[[], None] | None = None
    ) -> Any:
        try:
            return link.receive(while_waiting)
        except SimulatorCrash as error:
            crash = error
        if not self._revives:
            raise crash
        while True:
            self._count_fault(link, crash)
            try:
                self._revive(link)
                if method == "step":
                    argument = {index: None for index in argument if index not in self._lost}
                link.send(method, argument)
                return link.receive(while_waiting)
            except SimulatorCrash as error:
                crash = error

    def _count_fault(self, link: Link, crash: SimulatorCrash) -> None:
        if self._steps_since_fault >= _STEPS_TO_FORGIVE:
            self._faults_in_a_row = 0
        self._faults_in_a_row += 1
        self._steps_since_fault = 0
        # One blow, such as a signal to a whole job, may strike every worker at once.
        if self._faults_in_a_row > MAX_RESTARTS_IN_A_ROW * len(self._links):
            raise EnvError(f"The env {self.label} failed {self._faults_in_a_row} times in a row: {crash}.")
        logger.log(
            self._fault_level,
            f"The env {self.label} failed: {crash}. "
            f"Restarting envs {link.indices[0]} to {link.indices[-1]} and replaying their episodes.",
        )

    def _revive(self, link: Link) -> None:
        """Restart a link, and bring its envs back to where `self.observation` saw them."""
        link.close(after_a_crash=True)
        link.reopen()
        history = self._history
        if self.remembers and history.pasts and self._faults_in_a_row > len(self._links):
            history.pasts = []  # a simulator that wears out would crash in each replay of them
        with_the_past = self.remembers and bool(history.pasts)
        if self.remembers and not with_the_past:
            self._is_no_longer_exact("could not be given its earlier episodes")
        link.send("replay", {index: history.episodes(index, with_the_past) for index in link.indices})
        digests = {index: observation_digest(self.observation, index) for index in link.indices}
        self._lost.update(strayed := self._strayed(history, link.receive(), digests))
        self._give_up(strayed)
        rows = slice(link.indices.start, link.indices.stop)
        self._buffers.reward[rows] = self._buffers.env_bonus[rows] = 0
        self._buffers.flags[:, rows] = False
        for key, array in self.observation.arrays.items():
            self._buffers.observation[key][rows] = array[rows]

    def _strayed(self, history: EpisodeHistory, returns: dict[int, Array | None], digests: Any) -> list[int]:
        """The episodes whose replay did not arrive at the observation and the returns that it should."""
        return [
            index
            for index, own in returns.items()
            if history.playing[index]
            and not (np.array_equal(own, history.returns[index]) and self._digest(index) == digests[index])  # type: ignore[arg-type]
        ]

    def _digest(self, index: int) -> str:
        return observation_digest(Observation(self._buffers.observation, self._buffers.action_mask), index)

    def _give_up(self, strayed: list[int]) -> None:
        for index in strayed:
            self._history.end(index)
        if strayed:
            self._is_no_longer_exact(
                "did not replay the same way from its seed and actions. "
                f"{len(strayed)} of {self.num_envs} envs go on from fresh episodes"
            )

    def _is_no_longer_exact(self, cause: str) -> None:
        self.exact = False
        logger.warning(f"The env {self.label} {cause}; the run is no longer exact.")

    def _finish(self, index: int, info: Info, capped: bool) -> Episode:
        history = self._history
        start = history.starts[index]
        assert start is not None
        history.end(index)
        game = history.actions(index).tobytes() + history.returns[index].tobytes()
        return Episode(
            env_index=index,
            seed=start.seed,
            total_return=self.return_so_far(index),
            clipped_return=self._mean_over_agents(history.clipped_returns, index),
            length=int(history.lengths[index]),
            capped=capped,
            info=info,
            fingerprint=hashlib.blake2b(game).hexdigest()[:32] + observation_digest(self.observation, index),
            agent_returns={
                name: float(history.returns[index, agent])
                for agent, name in enumerate(self.spec.team)
                if self._buffers.joined[index, agent]
            },
        )

    def _mean_over_agents(self, returns: Array, index: int) -> float:
        return float(returns[index].sum()) / (int(self._buffers.joined[index].sum()) if self.spec.team else 1)

    def _read_observation(self) -> Observation:
        arrays = {key: array.copy() for key, array in self._buffers.observation.items()}
        for key in self._float_keys:
            if not np.isfinite(arrays[key]).all():
                raise self._not_finite("observation" if key == "obs" else f"observation {key!r}", arrays[key])
        present = self._buffers.present.copy() if self.spec.team else None
        hidden = self._buffers.hidden.copy() if self.spec.hidden_size else None
        return Observation(arrays, self._buffers.action_mask.copy(), present, hidden)

    def _not_finite(self, source: str, array: Array) -> NumericError:
        index = int(np.nonzero(~np.isfinite(array))[0][0])
        return NumericError(f"NaN or infinity in the {source} from {self.label} (env {index}).")
