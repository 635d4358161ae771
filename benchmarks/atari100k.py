"""Atari-100k: the 26 games, what each part of the learner adds, and what a game costs."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from benchmarks.processes import NO_EXTRAS, checked_out, peak_bytes, released_train, rlrun_train
from benchmarks.progress import run_seeds
from benchmarks.scores import timed_score
from rlrun.core.machine import processor_name
from rlrun.envs.atari.suites import SUITES
from rlrun.reports.atari import Method, human_normalised
from rlrun.reports.published import CREDITS, published_scores

TUNED_ON = "pong", "breakout", "boxing", "seaquest", "qbert", "ms_pacman"
HELD_OUT = tuple(game for game in SUITES["atari100k"] if game not in TUNED_ON)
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
    """The six games that it was tuned on, trained and scored with sticky actions."""
    return {"runs": _games("atari100k_sticky", TUNED_ON, "env.protocol=sticky")}


def atari100k_parts() -> dict[str, Any]:
    """Two games without each of the learner's parts."""

    def of(name: str, _: int) -> dict[str, Any]:
        part, game = name.split()
        return _game(f"atari100k_without_{part}", game, *_WITHOUT[part])

    names = [f"{part} {game}" for part in _WITHOUT for game in ("breakout", "seaquest")]
    return {"without": run_seeds("atari100k_parts", dict.fromkeys(names, (0,)), of)}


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
