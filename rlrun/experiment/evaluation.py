"""Scores an agent on the grid of sampling temperatures × no-op limits."""

from __future__ import annotations

import itertools
import logging
from statistics import fmean
from typing import TYPE_CHECKING, Any

from rlrun.agents.random import RandomAgent
from rlrun.core.protocols import Agent, Progress
from rlrun.core.records import Episode
from rlrun.core.statistics import mean_interval95
from rlrun.envs.batch.simulators import SimulatorBatch
from rlrun.experiment.parts import target_of
from rlrun.experiment.playing import Player, play_episodes
from rlrun.experiment.schema import Config

if TYPE_CHECKING:
    from rlrun.networks.policy import Policy

logger = logging.getLogger(__name__)

Evaluation = dict[str, Any]  # as docs/runs.md describes it


def evaluation_envs(config: Config) -> SimulatorBatch:
    return SimulatorBatch(
        config.played_env,
        min(config.eval.num_envs, config.eval.episodes),
        workers=config.workers,
        timeout=config.env_timeout,
        max_steps=config.eval.max_steps,
    )


def evaluate(
    config: Config,
    envs: SimulatorBatch,
    policy: Policy | None,
    step: int | None,
    overrides: list[str],
    progress: Progress,
    *,
    need_score: bool = False,
    with_random: bool = False,
) -> Evaluation:
    """`need_score` adds the score's cell if the grid lacks it; `with_random` plays a random agent there."""
    spec, count = envs.spec, config.eval.episodes
    limits: list[int | None] = [*config.eval.noops] if spec.has_noop else [None]
    score_cell = config.score.temp or 0.0, config.score.noops if spec.has_noop else None
    grid = list(dict.fromkeys([*itertools.product(config.eval.temps, limits), *[score_cell] * need_score]))

    def game(temp: float, limit: int | None) -> tuple[float | None, int | None]:
        """An agent without a policy plays the same at every temperature, so it plays once."""
        return temp if config.agent.USES_POLICY else None, limit

    agents: dict[tuple[float | None, int | None], Agent] = {
        game(temp, limit): config.agent.build(spec, policy, temp) for temp, limit in grid
    }
    if with_random:
        agents.setdefault((None, score_cell[1]), RandomAgent(spec.actions))
    progress.begin("Evaluating", len(agents) * count)
    played: dict[tuple[float | None, int | None], list[Episode]] = {}
    for key, agent in agents.items():
        player = Player(envs, agent, config.eval.seed, max_noops=key[1])
        played[key] = play_episodes(
            player, envs.num_envs, count, lambda done: progress.advance(len(played) * count + done)
        )

    cells = [_cell(temp, limit, played[game(temp, limit)]) for temp, limit in grid]
    notes = [] if spec.has_noop else [f"{envs.label} has no no-op action, so eval.noops does not apply."]
    score = random_score = None
    if score_cell in grid:
        score = _score(config, played[game(*score_cell)], *score_cell)
    else:
        notes.append(f"The run's score is taken at {_cell_name(*score_cell)}, which is not in this grid.")
    if score and with_random:
        random_score = _score(config, played[None, score_cell[1]], None, score_cell[1])
    return {
        "step": step,
        "env": envs.label,
        "protocol": spec.protocol,
        "agent": target_of("agent", config.agent),
        "overrides": overrides,
        "score": score,
        "random_score": random_score,
        "cells": cells,
        "metrics": {name: value for cell in cells for name, value in _metrics(cell).items()},
        "notes": notes + _notes(cells, config.eval.max_steps),
    }


def _all_the_same(episodes: list[Episode]) -> bool:
    return len(episodes) > 1 and len({episode.fingerprint for episode in episodes}) == 1


def _interval(values: list[float], episodes: list[Episode]) -> list[float] | None:
    interval = None if _all_the_same(episodes) else mean_interval95(values)
    return list(interval) if interval else None


def _cell(temp: float, limit: int | None, episodes: list[Episode]) -> dict[str, Any]:
    returns = [episode.total_return for episode in episodes]
    clipped = [episode.clipped_return for episode in episodes]
    counters: dict[str, list[float]] = {}
    for episode in episodes:
        for name, value in episode.info.items():
            if value is not None:
                counters.setdefault(name, []).append(value)
    return {
        "temp": temp,
        "max_noops": limit,
        "mean": fmean(returns),
        "ci95": _interval(returns, episodes),
        "clipped_mean": fmean(clipped),
        "clipped_ci95": _interval(clipped, episodes),
        "identical": _all_the_same(episodes),
        "info": {name: fmean(values) for name, values in counters.items()},
        "episodes": [
            {
                "seed": episode.seed,
                "return": episode.total_return,
                "clipped_return": episode.clipped_return,
                "length": episode.length,
                "capped": episode.capped,
                "info": episode.info,
            }
            for episode in episodes
        ],
    }


def _score(
    config: Config, episodes: list[Episode], temp: float | None, limit: int | None
) -> dict[str, Any] | None:
    score = config.score
    values = []
    for episode in episodes:
        if (value := score.of_episode(episode.total_return, episode.info)) is None:
            logger.warning(f"No score: {score.missing_from(episode.info)}")
            return None
        values.append(value)
    cell = {"metric": score.metric, "goal": score.goal, "temp": temp, "max_noops": limit}
    return cell | {"mean": fmean(values), "ci95": _interval(values, episodes)}


def _metrics(cell: dict[str, Any]) -> dict[str, float]:
    name = f"eval/sampling_temp_{cell['temp']}_max_noops_{cell['max_noops'] or 0}"
    return {
        f"mean_reward/{name}_unclipped": cell["mean"],
        f"mean_reward/{name}_clipped": cell["clipped_mean"],
        **{f"mean_{counter}/{name}": value for counter, value in cell["info"].items()},
    }


def _cell_name(temp: float, limit: int | None) -> str:
    return f"temperature {temp:g}" + ("" if limit is None else f" and no-op limit {limit}")


def _notes(cells: list[dict[str, Any]], max_steps: int) -> list[str]:
    notes = []
    for cell in (cell for cell in cells if cell["identical"]):
        notes.append(
            f"Warning: at {_cell_name(cell['temp'], cell['max_noops'])}, "
            f"all {len(cell['episodes'])} episodes were the same game, so there is no interval."
        )
    capped = [episode["capped"] for cell in cells for episode in cell["episodes"]]
    if any(capped):
        notes.append(f"{sum(capped)} of {len(capped)} episodes were cut off at eval.max_steps={max_steps}.")
    return notes
