"""Plays an evaluation's episodes, on all cores. Who plays an episode, and when, does not change it."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import NamedTuple

from rlrun.agents.random import RandomAgent
from rlrun.config.schema import Config
from rlrun.core.protocols import PlayedEnvs
from rlrun.core.records import Episode
from rlrun.envs.batch.simulators import SimulatorBatch, default_workers
from rlrun.envs.config import EnvConfig
from rlrun.evaluation.playing import EpisodePlayer, padded_batch_size, play_episodes
from rlrun.system.affinity import one_core_each, pinned
from rlrun.system.torch_setup import same_torch_threads

_POLL_SECONDS = 0.1
_UNDRAWN_ENVS = 2  # a random agent gains nothing from a larger batch, and engines are slow to start


class Game(NamedTuple):
    """Cells that agree in these play the same episodes."""

    temp: float | None  # None for an agent without a policy
    max_noops: int | None
    is_baseline: bool = False  # a random agent's, of which only the score is kept


@contextlib.contextmanager
def evaluation_envs(config: Config) -> Iterator[list[PlayedEnvs]]:
    """Two batches where there are workers for both, so that one steps while the other is being served."""
    workers = default_workers(config.env) if config.workers is None else config.workers
    traits = config.env.spec.traits
    count = 2 if workers > 1 and config.eval_envs > 1 and traits.copies != "one" else 1
    size = min(config.eval_envs // count, config.eval.episodes)
    if traits.remembers or traits.copies == "one":
        size = 1
    elif traits.copies == "one_per_process":
        size = min(size, max(workers // count, 1))
    cores, share = one_core_each(workers), workers // count
    with contextlib.ExitStack() as stack:
        yield [
            stack.enter_context(_batch(config, config.played_env, size, share, cores[place::count]))
            for place in range(count)
        ]


def _batch(config: Config, env: EnvConfig, size: int, workers: int, cores: list[int]) -> SimulatorBatch:
    timeout, max_steps = config.env_timeout, config.eval.max_steps
    return SimulatorBatch(env, size, workers=workers, timeout=timeout, max_steps=max_steps, cores=cores)


class Games:
    """Each batch takes the next share of episodes whenever it is free, so the first game is done first."""

    def __init__(
        self, config: Config, games: Sequence[Game], player_of: Callable[[Game, PlayedEnvs], EpisodePlayer]
    ) -> None:
        self._config, self._player_of = config, player_of
        self._played: dict[Game, dict[int, Episode]] = {game: {} for game in games}
        self._given_up = threading.Event()
        self.total = len(games) * config.eval.episodes

    @property
    def done(self) -> int:
        return sum(map(len, self._played.values()))

    def episodes(self, game: Game) -> list[Episode] | None:
        """In the order of their numbers, once all are played."""
        played, count = self._played[game], self._config.eval.episodes
        return [played[number] for number in range(count)] if len(played) == count else None

    def play(self, batches: Sequence[PlayedEnvs], report: Callable[[str], None]) -> None:
        """`report` hears a player's status after each step. It is called in this thread, and may raise."""
        shares = deque(share for game in self._played for share in self._shares(game, batches))
        with ThreadPoolExecutor(len(batches), "evaluation", same_torch_threads()) as pool:
            try:
                others = [pool.submit(self._work, envs, shares, self._check) for envs in batches[1:]]

                def report_or_fail(status: str) -> None:
                    for each in filter(Future.done, others):
                        each.result()
                    report(status)

                self._work(batches[0], shares, report_or_fail)
                while wait(others, _POLL_SECONDS).not_done:
                    report("")
                report_or_fail("")
            finally:
                self._given_up.set()

    def _check(self, _status: str) -> None:
        if self._given_up.is_set():
            raise InterruptedError

    def _work(
        self, envs: PlayedEnvs, shares: deque[tuple[Game, list[int]]], report: Callable[[str], None]
    ) -> None:
        config, is_used = self._config, False
        cores = envs.cores if isinstance(envs, SimulatorBatch) else []
        while True:
            try:
                game, numbers = shares.popleft()
            except IndexError:
                return
            if is_used and isinstance(envs, SimulatorBatch) and envs.remembers:
                envs.renew([0])
            is_used = True
            with pinned(cores), contextlib.ExitStack() as stack:
                if game.is_baseline:
                    own = envs
                    if undrawn := config.env.without_frames(config.score.metric):
                        size, workers = min(_UNDRAWN_ENVS, len(numbers)), int(config.workers != 0)
                        own = stack.enter_context(_batch(config, undrawn, size, workers, cores))
                    player = EpisodePlayer(
                        own, RandomAgent(own.spec.actions), config.eval.seed, game.max_noops
                    )
                else:
                    player = self._player_of(game, envs)
                play_episodes(player, numbers, self._played[game], report)

    def _shares(self, game: Game, batches: Sequence[PlayedEnvs]) -> list[tuple[Game, list[int]]]:
        """Episodes that share a forward pass stay together, and so do those that depend on one another."""
        numbers, spec = list(range(self._config.eval.episodes)), batches[0].spec
        batch_size, is_whole = padded_batch_size(spec), game.is_baseline or spec.traits.remembers
        edge = len(numbers) if is_whole else -(-len(numbers) // (batch_size * len(batches))) * batch_size
        return [(game, numbers[start : start + edge]) for start in range(0, len(numbers), edge)]
