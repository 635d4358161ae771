"""Atari-100k: the 26 games, what each part of the learner adds, and what a game costs."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from benchmarks.processes import NO_EXTRAS, checked_out, peak_bytes, released_train, rlrun_train
from benchmarks.progress import run_seeds
from benchmarks.scores import ON_ONE_CORE, timed_score
from rlrun.config.checks import completed
from rlrun.config.devices import set_up_torch
from rlrun.config.layers.catalog import Catalog
from rlrun.config.layers.composing import compose
from rlrun.config.layers.overrides import parse_words
from rlrun.envs.atari.suites import SUITES
from rlrun.envs.batch.simulators import SimulatorBatch
from rlrun.reports.atari import Method, human_normalised
from rlrun.reports.published import CREDITS, published_scores
from rlrun.system.machine import processor_name
from rlrun.system.progress import PlainDisplay
from rlrun.system.torch_setup import prepare_process

TUNED_ON = "pong", "breakout", "boxing", "seaquest", "qbert", "ms_pacman"
HELD_OUT = tuple(game for game in SUITES["atari100k"] if game not in TUNED_ON)
_TURNS = 20
_WITHOUT = {
    "munchausen": ("runner.munchausen=0", "runner.temperature=0"),
    "resets": ("runner.resets=0",),
    "annealing": ("runner.first_n_step=null", "runner.first_gamma=null"),
    "atoms": ("runner.atoms=null",),
    "prioritization": ("runner.prioritization=0",),
    "shifts": ("runner.image_shift=0",),
    "weight_decay": ("runner.weight_decay=0",),
}


def _game(row: str, game: str, *words: str) -> dict[str, Any]:
    result = timed_score("experiment=atari100k", f"env={game}", *words, name=f"{row}/{game}")
    return result | {"cpu": processor_name()}


def _games(row: str, games: Iterable[str], *words: str) -> dict[str, dict[str, Any]]:
    runs = run_seeds(row, dict.fromkeys(games, (0,)), lambda game, _: _game(row, game, *words))
    return {game: run for game, (run,) in runs.items()}


def _iqms(runs: dict[str, dict[str, Any]], games: Iterable[str]) -> dict[str, Any]:
    """Human-normalised. A published method's is over its games' means."""
    scores = {game: published_scores()[game] | {"rlrun": runs[game]["score"]} for game in games}
    methods = {
        name: Method(name, [human_normalised(game, np.array([each[name]])) for game, each in scores.items()])
        for name in ("rlrun", *CREDITS)
    }
    return {name: round(method.iqm, 3) for name, method in methods.items()} | {"ci95": methods["rlrun"].ci95}


def atari100k() -> dict[str, Any]:
    """One seed of each of the 26 games."""
    runs = _games("atari100k", (*TUNED_ON, *HELD_OUT))
    sets = {"all": tuple(runs), "tuned_on": TUNED_ON, "held_out": HELD_OUT}
    return {"iqm": {name: _iqms(runs, games) for name, games in sets.items()}, "runs": runs}


def atari100k_sticky() -> dict[str, Any]:
    """The six games that it was tuned on, with sticky actions. The published IQMs are without them."""
    runs = _games("atari100k_sticky", TUNED_ON, "env.protocol=sticky", "env.noops=30")
    return {"iqm": _iqms(runs, runs), "runs": runs}


def atari100k_parts() -> dict[str, Any]:
    """Two games without each of the learner's parts."""

    def of(name: str, _: int) -> dict[str, Any]:
        part, game = name.split()
        return _game(f"atari100k_without_{part}", game, *_WITHOUT[part])

    names = [f"{part} {game}" for part in _WITHOUT for game in ("breakout", "seaquest")]
    return {"without": run_seeds("atari100k_parts", dict.fromkeys(names, (0,)), of)}


def atari100k_part_times() -> dict[str, Any]:
    """The time that a step of Seaquest takes without each part, as a share of the whole learner's.

    The learners take short turns in one process, since a shared machine drifts by more than they differ.
    """
    prepare_process()
    with contextlib.ExitStack() as stack:
        learners = {part: stack.enter_context(_learner(*words)) for part, words in _WITHOUT.items()}
        whole = stack.enter_context(_learner())
        shares: dict[str, list[float]] = {part: [] for part in learners}
        for _ in range(_TURNS):
            speed = whole.advance()[0]["steps_per_second"]
            for part, learner in learners.items():
                shares[part].append(speed / learner.advance()[0]["steps_per_second"])
    return {
        "quartiles": {
            part: np.percentile(each, [25, 50, 75]).round(3).tolist() for part, each in shares.items()
        }
    }


@contextlib.contextmanager
def _learner(*words: str) -> Iterator[Any]:
    """Past its random start, and with a log row for every 32 steps."""
    # Only here: torch's pages, shared with this process, would lower the memory that other rows measure.
    from rlrun.training.state import TrainingState

    words += "experiment=atari100k", "env=seaquest", "runner.updates_per_log=4", "runner.learning_starts=500"
    config = completed(compose(parse_words([*words, *ON_ONE_CORE], [], takes_run=False), Catalog()).config)
    with SimulatorBatch(config.played_env, config.num_envs, workers=0, timeout=config.env_timeout) as envs:
        learning = TrainingState(config, envs, set_up_torch(config), False, PlainDisplay(quiet=True))
        while learning.step < 600:
            learning.advance()
        yield learning


def atari100k_world_model() -> dict[str, Any]:
    """The world model under the same protocol, with its own defaults and network."""
    words = "runner=world_model", "network=small", "network.background=0", "eval.every=0"
    sampling = "eval.temps=0.5", "eval.epsilon=0"  # as SimPLe's policy is scored
    return {"runs": _games("atari100k_world_model", ("breakout", "boxing", "freeway"), *words, *sampling)}


def atari100k_cost() -> dict[str, Any]:
    """The seconds and peak memory of Seaquest, beside those of e53acb6's DQN with the Nature network."""
    words = "env=seaquest", "threads=1", "workers=0", *NO_EXTRAS
    theirs = "runner=dqn", "network=nature", "env.protocol=nature", "steps=100k"

    def of(name: str, _: int) -> dict[str, Any]:
        started = (
            rlrun_train("experiment=atari100k", *words)
            if name == "rlrun"
            else released_train(folder, *theirs, *words)
        )
        with started as run:
            peak = peak_bytes(run)
            run.finish()
            return {"seconds": round(run.rows("metrics")[-1]["seconds"]), "peak_megabytes": round(peak / 1e6)}

    with checked_out("e53acb6") as folder:
        return run_seeds("atari100k_cost", dict.fromkeys(("rlrun", "e53acb6"), (0,)), of)


ROWS = {name: row for name, row in globals().items() if name.startswith("atari100k")}
