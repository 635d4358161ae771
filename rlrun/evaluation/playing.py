"""Plays numbered episodes. Episode k is the same game in an evaluation and in a recording."""

from collections.abc import Callable, Sequence

import numpy as np

from rlrun.core.errors import EnvError
from rlrun.core.protocols import Agent, PlayedEnvs
from rlrun.core.records import Decision, EnvSpec, Episode, EpisodeStart, Step
from rlrun.core.seeding import derive_rng, derive_seed

_MAX_LOST_EPISODES = 5


def lanes_of(spec: EnvSpec) -> int:
    """A network's rounding depends on the batch's shape and may depend on the row. So the agent always sees
    this many rows, with episode k in row k mod that, however many envs are playing.
    """
    return 1 if spec.traits.remembers else 8 if spec.image_keys else 16


def episode_seed(spec: EnvSpec, seed: int, number: int) -> int:
    """Of a limited range, each seed is played once before any is played again."""
    if spec.seeds:
        return spec.seeds[((derive_seed(seed, "evaluation") if seed else 0) + number) % len(spec.seeds)]
    return derive_seed(seed, "evaluation", number)


class Player:
    def __init__(self, envs: PlayedEnvs, agent: Agent, seed: int, max_noops: int | None) -> None:
        self.numbers: dict[int, int] = {}  # the episode that each busy env is playing
        self._envs, self.num_envs, self._lanes = envs, envs.num_envs, lanes_of(envs.spec)
        self._agent = agent
        self._seed = seed
        self._max_noops = max_noops
        self._memory = np.zeros((envs.num_envs, envs.spec.num_agents, agent.memory_size), np.float32)
        self._rngs: dict[int, np.random.Generator] = {}
        self._spare_rng = derive_rng(seed, "padding")
        self._lost_episodes = 0

    def start(self, numbers: dict[int, int]) -> None:
        starts = {}
        for index, number in numbers.items():
            starts[index] = EpisodeStart(episode_seed(self._envs.spec, self._seed, number), self._max_noops)
            self._rngs[index] = derive_rng(self._seed, "evaluation actions", number)
            self._memory[index] = 0
        self.numbers |= numbers
        self._envs.start(starts)

    def status(self) -> str:
        """For the progress display."""
        return ""

    def decide(self) -> Decision:
        """A decision with a row for every env. Those of idle envs are zeros."""
        batches: dict[int, dict[int, int]] = {}
        for index, number in self.numbers.items():
            batches.setdefault(number // self._lanes, {})[number % self._lanes] = index
        whole = None
        for envs_by_lane in batches.values():
            lanes, indices = list(envs_by_lane), list(envs_by_lane.values())
            rows = [envs_by_lane.get(lane, indices[0]) for lane in range(self._lanes)]
            rngs = [
                self._rngs[rows[lane]] if lane in envs_by_lane else self._spare_rng
                for lane in range(self._lanes)
            ]
            part = self._agent.act(self._envs.observation.select(rows), self._memory[rows], rngs)
            arrays = part.action, part.distribution, part.value, part.memory
            whole = whole or [np.zeros((self._envs.num_envs, *each.shape[1:]), each.dtype) for each in arrays]
            for target, array in zip(whole, arrays, strict=True):
                target[indices] = array[lanes]
        assert whole is not None
        return Decision(*whole)

    def step(self, decision: Decision) -> Step:
        """An episode that a fault lost is in `ended` but not in `episodes`. It starts again at once."""
        self._memory = decision.memory
        step = self._envs.step(decision.action)
        if lost := set(step.ended) - {episode.env_index for episode in step.episodes}:
            self._lost_episodes += 1
            if self._lost_episodes > _MAX_LOST_EPISODES:
                raise EnvError(
                    f"The env {self._envs.label} keeps failing, and its episodes cannot be replayed."
                )
            self.start({index: self.numbers[index] for index in lost})
        return step


def play_episodes(
    player: Player, numbers: Sequence[int], finished: dict[int, Episode], report: Callable[[str], None]
) -> None:
    """Put exactly the numbered episodes into `finished`. `report` hears a status after each step."""
    waiting = iter(numbers)
    while True:
        idle = [index for index in range(player.num_envs) if index not in player.numbers]
        if starts := dict(zip(idle, waiting, strict=False)):
            player.start(starts)
        if not player.numbers:
            return
        for episode in player.step(player.decide()).episodes:
            finished[player.numbers.pop(episode.env_index)] = episode
        report(player.status())
