"""Published Atari scores: random play and a human on 57 games, and Atari-100k's methods on its 26.

atari_scores.csv holds each game's mean. The first two columns are from baselines.yaml in
github.com/danijar/dreamerv3, and each method's from the repository that `CREDITS` names.
"""

import csv
import functools
from importlib import resources

from rlrun.core.errors import UsageError, nearest_match
from rlrun.reports.reading import ScoredRun

_IRIS = "github.com/eloialonso/iris"
CREDITS = {
    "SimPLe": f"Kaiser et al., 2020; 5 runs, from {_IRIS}",
    "DrQ": f"Kostrikov et al., 2021, as DrQ(ε) of Agarwal et al., 2021; 100 runs, from {_IRIS}",
    "SPR": f"Schwarzer et al., 2021; 100 runs, from {_IRIS}",
    "EfficientZero": f"Ye et al., 2021; from {_IRIS}",
    "IRIS": f"Micheli et al., 2023; 5 runs, from {_IRIS}",
    "DIAMOND": "Alonso et al., 2024; 5 runs, from github.com/eloialonso/diamond",
    "BBF": "Schwarzer et al., 2023; 52 to 60 runs, "
    "from the copy in github.com/lezhang-thu/bigger-better-faster-SAC",
}
# As typed. The methods differ among themselves in the size and the colours of their frames.
_ATARI_100K = {
    "env.sticky_actions": "0.0",
    "env.frame_skip": "4",
    "env.full_action_space": "false",
    "env.obs_type": "screen",
    "env.mode": "null",
    "env.difficulty": "null",
    "env.fire_reset": "false",
    "env.wrappers": "[]",
    "env.noops": "30",
    "env.max_steps": "27000",
    "eval.max_steps": "27000",
    "score.noops": "30",
    "init_from": "null",  # the other run's steps would count too
}


@functools.cache
def published_scores() -> dict[str, dict[str, float]]:
    """By game, then by `random`, `human` or a method."""
    rows = csv.DictReader(
        resources.files("rlrun.reports").joinpath("atari_scores.csv").read_text().splitlines()
    )
    return {row["game"]: {key: float(row[key]) for key in row if row[key] and key != "game"} for row in rows}


def methods_named(names: list[str]) -> list[str]:
    known = {name.lower(): [name] for name in CREDITS} | {"all": list(CREDITS)}
    for name in names:
        if name.lower() not in known:
            raise UsageError(
                f"--published {name} is unknown.{nearest_match(name, CREDITS)}\n"
                f"Allowed: {', '.join(CREDITS)}, all."
            )
    return list(dict.fromkeys(method for name in names for method in known[name.lower()]))


def departures(run: ScoredRun) -> list[str]:
    """From Atari-100k's protocol."""
    found = run.settings | {"steps": str(run.step), "episodes in a score": str(run.episodes)}
    wanted = {"steps": "100000", "episodes in a score": "100"} | _ATARI_100K
    return [
        f"{key} {found[key]}, not {value}" for key, value in wanted.items() if found.get(key, value) != value
    ]
