"""Owns some of a batch's envs and plays them into the shared buffers, in a worker or in-process."""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlrun.core.errors import EnvError, RlrunError
from rlrun.core.records import Array, EpisodeStart
from rlrun.core.seeding import derive_seed
from rlrun.envs.batch.buffers import Buffers
from rlrun.envs.batch.history import Ending, Played
from rlrun.envs.batch.slots import GymSlot, Slot, SnapshotStart
from rlrun.envs.config import EnvConfig
from rlrun.envs.rendering import FrameReader
from rlrun.envs.state.attributes import (
    attributes_of,
    digests_of,
    generator_digests,
    generators_of,
    held_generators,
    layers_of,
    reseed,
    shared_attributes_of,
)
from rlrun.envs.state.normalizing import Statistics, freeze, statistics_of
from rlrun.envs.state.sharing import imported_generators, keeps_a_shared_count
from rlrun.envs.teams.slot import TeamSlot
from rlrun.system.surroundings import Surroundings


@dataclass(frozen=True, slots=True, kw_only=True)
class TrialStart(EpisodeStart):
    """All the env's generators get the seed beforehand, so reset() should not need it."""

    withheld: bool


class _Copy:
    """A slot whose env is seeded in the way that its traits call for, and kept apart from the others."""

    def __init__(self, config: EnvConfig, render: bool, buffers: Buffers, index: int) -> None:
        self._traits = traits = config.spec.traits
        self._own = Surroundings()
        with self._own:
            self.slot: Slot = (TeamSlot if config.spec.team else GymSlot)(config, render, buffers, index)
        self.drawn_from = self._own.drawn_from() if traits.tried else set()
        self._own.generators = traits.global_generators
        self.surroundings = self._own if traits.tried or self._own.folder else contextlib.nullcontext()
        # A draw from one of its own may be too rare for the trial, so those are always seeded.
        find = generators_of if traits.own_generators else held_generators
        self._generators = find(self.slot.env) if traits.tried else []
        self._is_new = True
        freeze(self.slot.env, traits.statistics)

    def reset(self, start: EpisodeStart) -> None:
        seed = None if self._traits.seed_once and not self._is_new else start.seed
        if isinstance(start, SnapshotStart):
            self._resume_from(start)
            return
        if isinstance(start, TrialStart):
            for generator in generators_of(self.slot.env):
                reseed(generator, start.seed)
        elif seed is not None:
            for place, generator in enumerate(self._generators):
                reseed(generator, derive_seed(seed, place))
        if seed is not None:
            self._own.seed(seed)
        self._is_new, self._own.follows_the_folder = False, self._is_new
        with self.surroundings:
            self.slot.reset(None if getattr(start, "withheld", False) else seed, start.max_noops)
        self._own.follows_the_folder = False

    def snapshot(self) -> bytes:
        return self.slot.snapshot(self._own.generator_states() if self._traits.tried else None)

    def _resume_from(self, start: SnapshotStart) -> None:
        states = self.slot.load_snapshot(start.snapshot, start.seed if start.reseed else None)
        if start.reseed:
            self._own.seed(start.seed)
        elif states:
            self._own.load_generator_states(states)

    def global_generators(self) -> set[str]:
        """A rare draw may not have come yet, so an import counts as one."""
        return self._own.drawn_from() | imported_generators(layers_of(self.slot.env))


class Host:
    def __init__(
        self, config: EnvConfig, render: bool, buffers: Buffers, on_replay: Callable[[], None]
    ) -> None:
        """`on_replay` is called after each replayed step, and may raise to give the replay up."""
        self._on_replay = on_replay
        self._frames = FrameReader(config.label)
        self._config = config
        self._render = render
        self._buffers = buffers
        self._copies: dict[int, _Copy] = {}

    def serve(self, method: str, argument: Any) -> Any:
        """Call one of the methods below. Whatever an env raises comes out with that env's traceback."""
        handler: Callable[[Any], Any] = getattr(self, method)
        try:
            return handler(argument)
        except RlrunError:
            raise
        except (Exception, SystemExit) as error:
            raise EnvError.from_exception(self._config.label) from error

    def make(self, index: int) -> None:
        """It takes the place of any env that is there."""
        self._close(index)
        self._copies[index] = _Copy(self._config, self._render, self._buffers, index)
        self._buffers.heartbeats[index] += 1

    def start(self, starts: dict[int, EpisodeStart]) -> None:
        for index, start in starts.items():
            self._copies[index].reset(start)
            self._buffers.heartbeats[index] += 1

    def step(self, indices: Iterable[int]) -> dict[int, Ending]:
        """An env whose episode ends keeps its last observation aside, and resets if it has a next seed."""
        buffers, endings = self._buffers, {}
        actions = buffers.action.tolist()
        for index in indices:
            copy = self._copies[index]
            with copy.surroundings:
                if not copy.slot.step(actions[index]):
                    continue
                endings[index] = self.ending(index)
            buffers.final.put(index, buffers.observation.select(index))
            if (seed := int(buffers.next_seed[index])) >= 0:
                self.start({index: EpisodeStart(seed)})
        return endings

    def ending(self, index: int) -> Ending:
        return Ending(self._copies[index].slot.counters(), self._buffers.joined[index].tolist())

    def replay(self, episodes: dict[int, list[Played]]) -> dict[int, Array | None]:
        """Gives the [N] returns of each env's last episode, or None where that has ended."""
        returns: dict[int, Array | None] = dict.fromkeys(episodes)
        for index, played in episodes.items():
            for start, actions in played:
                self.start({index: start})
                returns[index] = self._replay(index, actions)
        return returns

    def _replay(self, index: int, actions: Array) -> Array | None:
        copy, reward = self._copies[index], self._buffers.reward[index]
        returns = np.zeros_like(reward)
        for action in actions.tolist():
            reward.fill(0)
            try:
                with copy.surroundings:
                    ended = copy.slot.step(action)
            except RlrunError:
                raise
            except Exception:
                ended = True  # it took this action before, so it has strayed from the saved episode
            returns += reward
            self._buffers.heartbeats[index] += 1
            self._on_replay()
            if ended:
                return None
        return returns

    def snapshots(self, indices: Iterable[int]) -> dict[int, bytes]:
        return {index: self._copies[index].snapshot() for index in indices}

    def attributes(self, indices: Iterable[int]) -> dict[int, dict[str, int]]:
        envs = {index: self._copies[index].slot.env for index in indices}
        is_alone = self._config.spec.traits.copies != "any"  # then what its process holds is its own
        return {
            index: digests_of(attributes_of(env) | (shared_attributes_of(env) if is_alone else {}))
            for index, env in envs.items()
        }

    def shared_state(self, index: int) -> tuple[dict[str, int], dict[str, int]]:
        """Checksums of the shared values, and of the shared generators."""
        shared = shared_attributes_of(self._copies[index].slot.env)
        return digests_of(shared), generator_digests(shared)

    def keeps_a_shared_count(self, index: int) -> bool:
        return keeps_a_shared_count(layers_of(self._copies[index].slot.env))

    def statistics(self, indices: Iterable[int]) -> dict[int, Statistics]:
        return {index: statistics_of(self._copies[index].slot.env) for index in indices}

    def global_generators(self, index: int) -> set[str]:
        return self._copies[index].drawn_from | self._copies[index].global_generators()

    def start_sampling(self, index: int) -> None:
        self._samples: dict[str, list[Array]] = {}
        for codec in self._copies[index].slot.codecs:
            codec.samples = self._samples

    def scales(self, index: int) -> Any:
        """From the observations since `start_sampling`."""
        codecs = self._copies[index].slot.codecs
        for codec in codecs:
            codec.samples = None
        return {key: scale for codec in codecs for key, scale in codec.scales_for(self._samples).items()}

    def render(self, index: int) -> Array:
        with self._copies[index].surroundings:
            return self._frames.read(self._copies[index].slot.env.render())

    def close(self) -> None:
        for index in reversed(list(self._copies)):
            self._close(index)

    def _close(self, index: int) -> None:
        if copy := self._copies.pop(index, None):
            # One env that fails to close must not keep the others open.
            with contextlib.suppress(Exception, SystemExit), copy.surroundings:
                copy.slot.env.close()
