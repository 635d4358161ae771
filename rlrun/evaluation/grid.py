"""Scores an agent on the grid of sampling temperatures × no-op limits."""

from __future__ import annotations

import itertools
import logging
import math
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np

from rlrun.agents.config import PolicyAgentConfig, RandomAgentConfig
from rlrun.config.evaluated import own_env_keys
from rlrun.config.parts import agent_name
from rlrun.config.provenance import code_of, hashes_of
from rlrun.config.schema import Config
from rlrun.config.settings import as_typed, settings_of
from rlrun.config.structuring import to_tree
from rlrun.core.metrics import mean_of_each
from rlrun.core.planning import Model
from rlrun.core.protocols import PlayedEnvs, Progress
from rlrun.core.records import Array, Episode
from rlrun.evaluation.games import Game, Games
from rlrun.evaluation.planning import PlanningPlayer, foresight_note, player_for
from rlrun.evaluation.playing import EpisodePlayer
from rlrun.stats.aggregates import by_seed
from rlrun.stats.intervals import (
    UNLIMITED,
    Limits,
    is_binary,
    mean_interval95,
    paired_difference,
    wins_clearly,
)
from rlrun.stats.wording import counted, number
from rlrun.system.secrets import word_without_secrets

if TYPE_CHECKING:
    from rlrun.networks.policy import Policy

logger = logging.getLogger(__name__)

NO_BETTER = "Warning: the score is no better than a random agent's."
NOT_CLEARLY_BETTER = "The score is not clearly better than a random agent's on the same episodes."
_SETTINGS = "env", "agent", "eval", "score"  # those that say what an evaluation was of

Evaluation = dict[str, Any]  # as docs/runs.md describes it


def evaluate(
    config: Config,
    batches: Sequence[PlayedEnvs],
    model: Model | None,
    policy: Policy | None,
    step: int | None,
    overrides: list[str],
    progress: Progress,
    *,
    need_score: bool = False,
    with_random: bool = False,
) -> Evaluation:
    """`need_score` adds the scored setting if the grid lacks it; `with_random` plays a random agent there."""
    spec, label = batches[0].spec, batches[0].label
    limits: list[int | None] = [*config.eval.noops] if spec.has_noop else [None]
    score_cell = config.score.temp or 0.0, config.score.noops if spec.has_noop else None
    grid = list(dict.fromkeys([*itertools.product(config.eval.temps, limits), *[score_cell] * need_score]))

    def game(temp: float, limit: int | None) -> Game:
        """An agent without a policy plays the same at every temperature, so it plays once."""
        return Game(temp if config.agent.uses_policy else None, limit)

    if policy and policy.encoder.own:
        policy.eval()  # a user's encoder would do so at its first call, which two threads may make at once
    players: list[EpisodePlayer] = []

    def player_of(game: Game, envs: PlayedEnvs) -> EpisodePlayer:
        agent = config.agent.build(spec, policy, game.temp or 0.0)
        players.append(player := player_for(config, envs, agent, model, game.max_noops))
        return player

    is_random = isinstance(config.agent, RandomAgentConfig)
    baseline = game(*score_cell) if is_random else Game(None, score_cell[1], is_baseline=True)
    first = [game(*score_cell), *[baseline] * with_random] * (score_cell in grid)
    order = list(dict.fromkeys([*first, *itertools.starmap(game, grid)]))
    played = _play(config, batches, order, player_of, progress, announce=bool(first))

    cells = [_cell(temp, limit, played[game(temp, limit)], _limits(config, "return")) for temp, limit in grid]
    notes = [] if spec.has_noop else [f"{label} has no no-op action, so eval.noops does not apply."]
    if spec.traits.remembers:
        notes.append(
            f"Episodes of {label} may depend on earlier ones, so a new copy played each cell in order."
        )
    if model and model.foresight:
        notes.append(foresight_note(config))
    if spec.seeds and len(spec.seeds) < config.eval.episodes:
        starts = counted(len(spec.seeds), "start")
        notes.append(f"env.seeds allows {starts}, so episodes repeat. Each start counts once in an interval.")
    if config.env.simulated:
        notes.append("These episodes were played inside the world model, and are no score of the real game.")
    for name in spec.summed_counters:
        if not any(cell["info"].get(name) for cell in cells):
            notes.append(
                f"Warning: {name}, of env.sum_info, is 0 in every episode. Is it a key of the env's info?"
            )
    score = random_score = over_random = None
    if score_cell in grid:
        score = _score(config, played[game(*score_cell)], *score_cell)
    else:
        notes.append(f"The run's score is taken at {_cell_name(*score_cell)}, which is not in this grid.")
    if score and with_random:
        random_score = _score(config, played[baseline], None, score_cell[1])
    if score and random_score and not is_random:
        seeds = [episode.seed for episode in played[baseline]]
        pairs = by_seed(np.array([[score["scores"]], [random_score["scores"]]]), seeds)  # [2, 1, seeds]
        lead, bounds = paired_difference(*pairs)
        over_random = {"mean": lead, "ci95": bounds}
        notes += _against_random(score["goal"], (pairs[0] - pairs[1])[0], bounds)
    settings = {key: as_typed(value) for key, value in settings_of(to_tree(config)).items()}
    return {
        "step": step,
        "env": label,
        "protocol": spec.protocol,
        "eval_env": " ".join(
            f"eval.{key}={settings[key]}" for key in own_env_keys(to_tree(config)) if key in settings
        ),
        "agent": agent_name(config.agent),
        "is_baseline": config.is_baseline,
        "epsilon": config.eval.epsilon if isinstance(config.agent, PolicyAgentConfig) else None,
        "simulated": config.env.simulated,
        "model": getattr(config.agent, "model", None) if config.plans else None,
        "foresight": model and model.foresight,
        "planning": _planning_speed(players),
        "overrides": [*map(word_without_secrets, overrides)],
        "settings": {key: value for key, value in settings.items() if key.partition(".")[0] in _SETTINGS},
        "code": hashes_of(code_of(config)),
        "score": score,
        "random_score": random_score,
        "over_random": over_random,
        "cells": cells,
        "metrics": {name: value for cell in cells for name, value in _metrics(cell).items()},
        "notes": notes + _notes(cells, config.eval.max_steps),
    }


def _play(
    config: Config,
    batches: Sequence[PlayedEnvs],
    order: list[Game],
    player_of: Callable[[Game, PlayedEnvs], EpisodePlayer],
    progress: Progress,
    announce: bool,
) -> dict[Game, list[Episode]]:
    """With `announce`, the first game is the score's, which is shown while the others are still played."""
    games = Games(config, order, player_of)
    announce = announce and len([each for each in order if not each.is_baseline]) > 1

    def report(status: str) -> None:
        nonlocal announce
        if announce and (episodes := games.episodes(order[0])):
            announce = False
            values = [config.score.of_episode(each.total_return, each.info) for each in episodes]
            if None not in values:
                score = fmean(value or 0 for value in values)
                logger.info(f"Score: {config.score.label} {number(score)}. The rest of the grid follows.")
        progress.advance(games.done, status)

    progress.begin("Evaluating", games.total)
    games.play(batches, report)
    return {game: games.episodes(game) or [] for game in order}


def _against_random(goal: str, gaps: Array, bounds: list[float] | None) -> list[str]:
    sign = 1 if goal == "max" else -1
    if sign * gaps.mean() <= 0:
        return [NO_BETTER]
    is_clear = min(sign * each for each in bounds or [sign]) > 0 or wins_clearly(sign * gaps)
    return [] if is_clear else [NOT_CLEARLY_BETTER]


def _planning_speed(players: Iterable[EpisodePlayer]) -> dict[str, float] | None:
    if not (planners := [player for player in players if isinstance(player, PlanningPlayer)]):
        return None
    seconds, decisions = sum(each.seconds for each in planners), sum(each.decisions for each in planners)
    return {
        "decisions": decisions,
        "decisions_per_second": decisions / seconds,
        "steps_per_second": sum(each.steps for each in planners) / seconds,
    }


def _all_the_same(episodes: list[Episode]) -> bool:
    return len(episodes) > 1 and len({episode.fingerprint for episode in episodes}) == 1


def _limits(config: Config, metric: str) -> Limits:
    return (
        UNLIMITED
        if config.env.simulated or config.env.wrappers
        else config.env.spec.limits.get(metric, UNLIMITED)
    )


def _interval(values: list[float], episodes: list[Episode], limits: Limits = UNLIMITED) -> list[float] | None:
    samples = by_seed(np.array(values), [episode.seed for episode in episodes])
    return None if _all_the_same(episodes) else mean_interval95(samples.tolist(), limits)


def _cell(temp: float, limit: int | None, episodes: list[Episode], limits: Limits) -> dict[str, Any]:
    returns = [episode.total_return for episode in episodes]
    clipped = [episode.clipped_return for episode in episodes]
    counters = ({name: value for name, value in each.info.items() if value is not None} for each in episodes)
    agents = mean_of_each(episode.agent_returns for episode in episodes)
    return {
        "temp": temp,
        "max_noops": limit,
        "mean": fmean(returns),
        "ci95": _interval(returns, episodes, limits),
        "clipped_mean": fmean(clipped),
        "clipped_ci95": _interval(clipped, episodes),
        "identical": _all_the_same(episodes),
        "info": mean_of_each(counters),
        **({"agent_returns": agents} if agents else {}),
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
    limits = _limits(config, score.metric)
    known = (0, 1) if limits == UNLIMITED and is_binary(np.array(values)) else limits
    return cell | {
        "mean": fmean(values),
        "ci95": _interval(values, episodes, limits),
        "limits": [each if math.isfinite(each) else None for each in known],
        "scores": values,
    }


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
