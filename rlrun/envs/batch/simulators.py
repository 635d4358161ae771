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
    EpisodeStart,
    Observation,
    State,
    Step,
    observation_digest,
)
from rlrun.core.seeding import EpisodeSeeds
from rlrun.envs.batch.buffers import Buffers
from rlrun.envs.batch.history import Ending, EpisodeHistory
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
    With `render` most run in a worker all the same, because a renderer may abort its process.
    `cores` has one for each worker to keep to, or is empty. By default a full set of workers gets one each.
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
        cores: list[int] | None = None,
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
        self.seeds: EpisodeSeeds | None = None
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

        workers = default_workers(config) if workers is None else workers
        workers = min(max(workers, render and not self.spec.sturdy), num_envs)
        workers = workers if traits.copies == "any" else num_envs
        self.cores = cores = one_core_each(workers) if cores is None else cores
        self.workers: list[WorkerLink] = []
        for worker in range(workers):
            indices = range(worker * num_envs // workers, (worker + 1) * num_envs // workers)
            own = cores[worker : worker + 1]
            self.workers.append(WorkerLink(config, render, buffers, indices, timeout, own))
        self._links: list[Link] = [*self.workers] or [
            LocalLink(config, render, buffers, range(num_envs), timeout, cores[:1])
        ]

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
        self._history.begin(starts)
        self.observation = self._read_observation()

    def step(self, action: Array, moving: Array | None = None) -> Step:
        buffers, history, absent = self._buffers, self._history, ~self.observation.present
        moving = history.playing.copy() if moving is None else moving & history.playing
        buffers.action[:] = action
        buffers.next_seed[:] = self.seeds.upcoming if self.seeds else -1
        buffers.reward.fill(0)
        buffers.env_bonus.fill(0)
        buffers.flags.fill(False)
        endings: dict[int, Ending] = {}
        for answer in self._ask("step", dict.fromkeys(moving.nonzero()[0].tolist())):
            endings.update(answer)
        self._steps_since_fault += 1

        reward, bonus, flags = buffers.reward.copy(), buffers.env_bonus.copy(), buffers.flags.copy()
        if not np.isfinite(reward).all():
            raise self._not_finite("reward", reward)
        history.add(action, reward, moving)
        self.observation = reached = self._read_observation()
        if (ended := list(endings)) and self.seeds:
            reached = reached.map(np.ndarray.copy)
            for index in ended:
                reached.put(index, buffers.final.select(index))
            self._check(reached)
        episodes = [history.finish(index, ending, reached) for index, ending in endings.items()]
        if ended and self.seeds:
            history.begin(self.seeds.take(ended))

        step = Step(reached, reward, bonus, flags[0], flags[1] | absent, ended, episodes)
        if self._max_steps or self._lost:
            self._cut_short(step)
        return step

    def _cut_short(self, step: Step) -> None:
        """Truncate the episodes that have reached `max_steps`, and those that a fault has lost.

        A lost episode's step never happened, and it is not counted.
        """
        history, reached = self._history, step.next_observation
        capped = (history.playing & (history.lengths >= (self._max_steps or np.inf))).nonzero()[0].tolist()
        step.episodes += [history.finish(each, self.ask("ending", each), reached, True) for each in capped]
        cut, self._lost = sorted(self._lost.difference(step.ended).union(capped)), set()
        step.ended += cut
        step.last[cut] = True
        reached.present[cut] = self._buffers.observation.present[cut] = False
        if cut and self.seeds:
            self.start(self.seeds.take(cut))

    def render(self, index: int) -> Array:
        """[height, width, 3] uint8"""
        return self.ask("render", index)

    def return_so_far(self, index: int) -> float:
        return float(self._history.returns[index].sum() / self._buffers.joined[index].sum())

    def position(self, index: int) -> Position | None:
        return self._history.position(index, self.observation)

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
        self._buffers.observation.put(rows, self.observation.select(rows))

    def _strayed(self, history: EpisodeHistory, returns: dict[int, Array | None], digests: Any) -> list[int]:
        """The episodes whose replay did not arrive at the observation and the returns that it should."""
        return [
            index
            for index, own in returns.items()
            if history.playing[index]
            and not (np.array_equal(own, history.returns[index]) and self._digest(index) == digests[index])  # type: ignore[arg-type]
        ]

    def _digest(self, index: int) -> str:
        return observation_digest(self._buffers.observation, index)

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

    def _read_observation(self) -> Observation:
        self._check(observation := self._buffers.observation.map(np.ndarray.copy))
        return observation

    def _check(self, observation: Observation) -> None:
        for key in self._float_keys:
            if not np.isfinite(array := observation.arrays[key]).all():
                raise self._not_finite("observation" if key == "obs" else f"observation {key!r}", array)

    def _not_finite(self, source: str, array: Array) -> NumericError:
        index = int(np.nonzero(~np.isfinite(array))[0][0])
        return NumericError(f"NaN or infinity in the {source} from {self.label} (env {index}).")
