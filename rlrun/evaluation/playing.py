"""Plays numbered episodes. Episode k is the same game in an evaluation and in a recording."""

from collections.abc import Callable, Sequence

import numpy as np

from rlrun.agents.player import Player
from rlrun.core.errors import EnvError
from rlrun.core.protocols import Agent, PlayedEnvs
from rlrun.core.records import Array, Decision, EnvSpec, Episode, EpisodeStart, Step
from rlrun.core.seeding import derive_rng, derive_seed

_MAX_LOST_EPISODES = 5


def padded_batch_size(spec: EnvSpec) -> int:
    """A network's rounding depends on the batch's shape and may depend on the row. So the agent always sees
    this many rows, with episode k in row k mod that, however many envs are playing.
    """
    return 1 if spec.traits.remembers else 8 if spec.image_keys else 16


def episode_seed(spec: EnvSpec, seed: int, number: int) -> int:
    """Of a limited range, each seed is played once before any is played again."""
    if spec.seeds:
        return spec.seeds[((derive_seed(seed, "evaluation") if seed else 0) + number) % len(spec.seeds)]
    return derive_seed(seed, "evaluation", number)


class EpisodePlayer(Player[PlayedEnvs]):
    def __init__(self, envs: PlayedEnvs, agent: Agent, seed: int, max_noops: int | None) -> None:
        self._padding_rng = derive_rng(seed, "padding")
        self._rngs = [self._padding_rng] * envs.num_envs
        super().__init__(envs, agent, self._rngs)
        self.numbers: dict[int, int] = {}  # the episode that each busy env is playing
        self._seed, self._max_noops = seed, max_noops
        self._lost_episodes = 0

    def start(self, numbers: dict[int, int]) -> None:
        starts = {}
        for index, number in numbers.items():
            starts[index] = EpisodeStart(episode_seed(self.envs.spec, self._seed, number), self._max_noops)
            self._rngs[index] = derive_rng(self._seed, "evaluation actions", number)
        self.numbers |= numbers
        self.envs.start(starts)
        self.forget(list(numbers))

    def status(self) -> str:
        """For the progress display."""
        return ""

    def _decide(self) -> Decision:
        """It has a row for every env. Those of idle envs are zeros."""
        size = padded_batch_size(self.envs.spec)
        batches: dict[int, dict[int, int]] = {}
        for index, number in self.numbers.items():
            batches.setdefault(number // size, {})[number % size] = index
        whole = None
        for env_by_row in batches.values():
            rows, indices = list(env_by_row), list(env_by_row.values())
            padded = [env_by_row.get(row, indices[0]) for row in range(size)]
            rngs = [
                self._rngs[padded[row]] if row in env_by_row else self._padding_rng for row in range(size)
            ]
            part = self.agent.act(self.envs.observation.select(padded), self.memory[padded], rngs)
            arrays = part.action, part.distribution, part.value, part.memory
            whole = whole or [np.zeros((self.envs.num_envs, *each.shape[1:]), each.dtype) for each in arrays]
            for target, array in zip(whole, arrays, strict=True):
                target[indices] = array[rows]
        assert whole is not None
        return Decision(*whole)

    def step(self, action: Array | None = None, moving: Array | None = None) -> Step:
        """An episode that a fault lost is in `ended` but not in `episodes`. It starts again at once."""
        step = super().step(action, moving)
        if lost := set(step.ended) - {episode.env_index for episode in step.episodes}:
            self._lost_episodes += 1
            if self._lost_episodes > _MAX_LOST_EPISODES:
                raise EnvError(
                    f"The env {self.envs.label} keeps failing, and its episodes cannot be replayed."
                )
            self.start({index: self.numbers[index] for index in lost})
        return step


def play_episodes(
    player: EpisodePlayer, numbers: Sequence[int], finished: dict[int, Episode], report: Callable[[str], None]
) -> None:
    """Put exactly the numbered episodes into `finished`. `report` hears a status after each step."""
    waiting = iter(numbers)
    while True:
        idle = [index for index in range(player.envs.num_envs) if index not in player.numbers]
        if starts := dict(zip(idle, waiting, strict=False)):
            player.start(starts)
        if not player.numbers:
            return
        for episode in player.step().episodes:
            finished[player.numbers.pop(episode.env_index)] = episode
        report(player.status())
