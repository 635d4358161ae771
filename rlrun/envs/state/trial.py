"""Plays an env for a moment, in processes of its own, to find out its `Traits`.

Each experiment has new copies play the same seeds and random actions in two ways, and compares them.
"""

import contextlib
import hashlib
import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rlrun.agents.random import RandomAgent
from rlrun.core.errors import RlrunError, SimulatorCrash, Stopped
from rlrun.core.records import EpisodeStart, observation_digest
from rlrun.core.seeding import derive_rng, derive_seed
from rlrun.core.traits import REVISION, Traits
from rlrun.envs.batch.host import TrialStart
from rlrun.envs.batch.simulators import SimulatorBatch
from rlrun.envs.config import EnvConfig
from rlrun.system.surroundings import SLOW_GENERATORS

logger = logging.getLogger(__name__)

_SHORT, _STEPS, _MOST_EPISODES = 32, 64, 16  # steps of a short episode, and of all together
_MEDIUM = 200  # some readings, and some rewards, come only after a while
_LONG, _LONG_SECONDS = 2000, 0.5  # some state changes only when an episode ends


@dataclass
class _Episode:
    start: EpisodeStart
    length: int  # until it has been played, the most that it may have
    course: bytes = b""  # a digest of its observations, rewards and flags
    attributes: dict[str, object] = field(default_factory=dict)  # the env's, at its end


def find_traits(config: EnvConfig, timeout: float) -> Traits:
    if config.spec.well_behaved or config.revision < REVISION:
        return Traits()
    try:
        return _Trial(config, timeout).run()
    except Stopped:
        raise
    except RlrunError as error:  # the run itself will meet this fault, and report it in full
        logger.debug(f"The trial of {config.label} failed: {error}")
        return Traits(tried=True, global_generators=list(SLOW_GENERATORS))


def as_the_policy_knows_it(found: Traits, trained: Traits) -> Traits:
    """For an env that differs from that of training. Its observations must be scaled as they were there."""
    remembers = found.remembers or (trained.remembers and found.tried)
    return replace(found, remembers=remembers, scales=trained.scales, statistics=trained.statistics)


def has_come_to_remember(envs: SimulatorBatch, config: EnvConfig, timeout: float) -> bool:
    """Whether a new copy, given the shortest episode in play, stands anywhere but where the used one does."""
    positions = {index: each for index in range(envs.num_envs) if (each := envs.position(index))}
    if not positions or config.spec.traits.copies == "one":
        return False
    # A step overwrites much that a reset leaves, such as the last action.
    index = min(positions, key=lambda index: len(positions[index].actions) or np.inf)
    with SimulatorBatch(config, 1, workers=0, timeout=timeout) as new:
        return not new.can_stand_in_for(envs, index)


class _Trial:
    def __init__(self, config: EnvConfig, timeout: float) -> None:
        self._config, self._timeout = config, timeout
        self._traits = Traits(tried=True, global_generators=list(SLOW_GENERATORS))
        self._drawn_from: set[str] = set()
        self._shares_state = self._shares_a_generator = False

    def run(self) -> Traits:
        with contextlib.ExitStack() as stack:
            if not (envs := self._independent_copies(stack)):
                envs = self._after_a_difference(stack)
            if envs:
                self._look_for_memory(envs)
        return replace(self._traits, global_generators=sorted(self._drawn_from))

    def _found(self, **traits: object) -> None:
        self._traits = replace(self._traits, **traits)  # type: ignore[arg-type]

    def _batch(self, size: int) -> SimulatorBatch:
        config = self._config.with_traits(replace(self._traits, scales={}, unsteady=[])).wrapped()
        return SimulatorBatch(config, size, workers=1, timeout=self._timeout, revives=False)

    def _independent_copies(
        self, stack: contextlib.ExitStack, has_crashed: bool = False
    ) -> SimulatorBatch | None:
        """Two copies in one process, if one plays the same whether or not the other plays meanwhile."""
        self._can_share_a_process = False
        try:
            envs = stack.enter_context(self._batch(2))
            self._play_the_reference(envs)
            if not self._traits.own_generators:  # seeding those would look like a change
                self._look_for_shared_state(envs)
            envs.renew([0])
            twin, _ = self._play(envs, self._reference, self._others())
            self._can_share_a_process = True
            if self._repeats(twin) and not self._shares_state:
                return envs
        except Stopped:
            raise
        except RlrunError as error:
            logger.debug(f"Two copies of {self._config.label} failed in one process: {error}")
            if isinstance(error, SimulatorCrash) and not has_crashed:  # once may be bad luck
                stack.close()
                return self._independent_copies(stack, has_crashed=True)
        stack.close()
        return None

    def _look_for_shared_state(self, envs: SimulatorBatch) -> None:
        """What the first episodes loaded may be shared. What later ones change may not."""
        before = envs.ask("shared_state", 0)
        self._play(envs, self._others()[:2])
        values, generators = (
            any(earlier.get(name, digest) != digest for name, digest in later.items())
            for earlier, later in zip(before, envs.ask("shared_state", 0), strict=True)
        )
        counts = envs.ask("keeps_a_shared_count", 0)
        self._shares_state = values or generators or counts
        self._shares_a_generator = generators
        self._found(remembers=counts)

    def _after_a_difference(self, stack: contextlib.ExitStack) -> SimulatorBatch | None:
        """Either the copies disturb one another, or no episode repeats. None if none does."""
        self._found(copies="one_per_process", own_generators=self._shares_a_generator)
        repeats = self._repeats_alone()
        if not repeats:
            self._found(own_generators=True, copies="any")
            if envs := self._independent_copies(stack):
                return envs
            self._found(copies="one_per_process")
            repeats = self._repeats_alone()
        if not repeats and self._can_share_a_process:
            self._found(copies="any")
        elif not self._can_share_the_machine(repeats):
            self._found(copies="one")
        if repeats:
            return stack.enter_context(self._batch(1))
        # Nothing can be compared, so it is played as Gymnasium's own loop would.
        self._found(repeats=False, remembers=True, seed_once=not self._config.seeds, own_generators=False)
        return None

    def _repeats_alone(self) -> bool:
        with self._batch(1) as envs:
            self._play_the_reference(envs)
            envs.renew([0])
            return self._repeats(*self._play(envs, self._reference))

    def _can_share_the_machine(self, repeats: bool) -> bool:
        try:
            with self._batch(2) as envs:
                twin, _ = self._play(envs, self._reference, self._others())
                return not repeats or self._repeats(twin)
        except Stopped:
            raise
        except RlrunError:
            return False

    def _look_for_memory(self, envs: SimulatorBatch) -> None:
        first, seed = self._reference[0], self._reference[0].start.seed
        given, withheld = (replace(first, start=TrialStart(seed, withheld=each)) for each in (False, True))
        envs.renew([0])
        (used,) = self._play(
            envs, [_Episode(_start("long"), _LONG), given, first, first], seconds=_LONG_SECONDS
        )
        if any(self._differ(first, again) for again in used[2:]):
            self._found(remembers=True)
        if self._config.seeds:
            return

        def unseeded() -> _Episode:
            envs.renew([0])
            return self._play(envs, [used[0], withheld])[0][1]

        with contextlib.suppress(RlrunError):  # it may insist on a seed
            # An env that takes a missing seed for "any" would differ too, but in a new way each time.
            if self._differ(used[1], once := unseeded(), "seed") and not self._differ(once, unseeded()):
                self._found(seed_once=True, remembers=True)

    def _play_the_reference(self, envs: SimulatorBatch) -> None:
        envs.ask("start_sampling", 0)
        self._reference: list[_Episode] = []
        while sum(each.length for each in self._reference) < _STEPS and len(self._reference) < _MOST_EPISODES:
            self._reference += self._play(envs, [_Episode(_start(len(self._reference)), _SHORT)])[0]
        if all(each.length == _SHORT for each in self._reference):
            self._reference += self._play(envs, [_Episode(_start("medium"), _MEDIUM)])[0]
        scales = envs.ask("scales", 0)
        # A physics engine works in metres and seconds, and leaves rounding noise in what is at rest.
        self._found(scales={} if self._config.spec.physics else scales)

    def _others(self) -> list[_Episode]:
        return [_Episode(_start("other", number), _SHORT) for number in range(len(self._reference))]

    def _repeats(self, twin: list[_Episode]) -> bool:
        pairs = list(zip(self._reference, twin, strict=True))
        self._found(unsteady=sorted({name for pair in pairs for name in _differing_attributes(*pair)}))
        return all(first.course == second.course for first, second in pairs)

    def _differ(self, first: _Episode, second: _Episode, ignored_word: str | None = None) -> bool:
        names = _differing_attributes(first, second) - set(self._traits.unsteady)
        return first.course != second.course or any(
            not ignored_word or ignored_word not in each for each in names
        )

    def _play(
        self, envs: SimulatorBatch, *scripts: Sequence[_Episode], seconds: float = np.inf
    ) -> list[list[_Episode]]:
        """Each script in a copy of its own, taking steps in turn."""
        played: list[list[_Episode]] = [[] for _ in scripts]
        players = [self._steps(envs, *each, seconds) for each in zip(range(2), scripts, played, strict=False)]
        while players := [player for player in players if next(player, False)]:
            pass
        return played

    def _steps(
        self,
        envs: SimulatorBatch,
        index: int,
        script: Sequence[_Episode],
        played: list[_Episode],
        seconds: float,
    ) -> Iterator[bool]:
        spec, moving = envs.spec, np.arange(envs.num_envs) == index
        agent, memory = RandomAgent(spec.actions), np.zeros((1, spec.num_agents, 0))
        for episode in script:
            envs.start({index: episode.start})
            course, rng = hashlib.blake2b(), derive_rng(episode.start.seed, "trial")
            length, deadline = 0, time.monotonic() + seconds
            while length < episode.length and (length < _SHORT or time.monotonic() < deadline):
                yield True
                course.update(observation_digest(envs.observation, index).encode())
                step = envs.step(agent.act(envs.observation.select([index]), memory, [rng]).action, moving)
                course.update(b"".join(each[index].tobytes() for each in (step.reward, step.terminated)))
                length += 1
                if step.ended:
                    break
            course.update(observation_digest(envs.observation, index).encode())
            counters = {f"info/{name}": value for name, value in envs.ask("ending", index).info.items()}
            played.append(_Episode(episode.start, length, course.digest(), envs.attributes(index) | counters))
            self._drawn_from |= envs.ask("global_generators", index)


def _start(*names: str | int) -> EpisodeStart:
    return EpisodeStart(derive_seed(0, "trial", *names))


def _differing_attributes(first: _Episode, second: _Episode) -> set[str]:
    return {name for name, _ in first.attributes.items() ^ second.attributes.items()}
