"""Scores an agent on the grid of sampling temperatures × no-op limits."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any

from rlrun.agents.config import PolicyAgentConfig
from rlrun.config.parts import target_of
from rlrun.config.schema import Config
from rlrun.core.planning import Model
from rlrun.core.protocols import PlayedEnvs, Progress
from rlrun.core.records import Episode
from rlrun.core.statistics import column_means, mean_interval95
from rlrun.core.wording import number
from rlrun.evaluation.games import Game, Games
from rlrun.evaluation.planning import PlanningPlayer, foresight_note, player_for
from rlrun.evaluation.playing import Player

if TYPE_CHECKING:
    from rlrun.networks.policy import Policy

logger = logging.getLogger(__name__)

NO_BETTER = "Warning: the score is no better than a random agent's."
NOT_CLEARLY_BETTER = "The score is not clearly better than a random agent's, which lies within its interval."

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
    """`need_score` adds the score's cell if the grid lacks it; `with_random` plays a random agent there."""
    spec, label = batches[0].spec, batches[0].label
    limits: list[int | None] = [*config.eval.noops] if spec.has_noop else [None]
    score_cell = config.score.temp or 0.0, config.score.noops if spec.has_noop else None
    grid = list(dict.fromkeys([*itertools.product(config.eval.temps, limits), *[score_cell] * need_score]))

    def game(temp: float, limit: int | None) -> Game:
        """An agent without a policy plays the same at every temperature, so it plays once."""
        return Game(temp if config.agent.uses_policy else None, limit)

    if policy and policy.encoder.own:
        policy.eval()  # a user's encoder would do so at its first call, which two threads may make at once
    players: list[Player] = []

    def player_of(game: Game, envs: PlayedEnvs) -> Player:
        agent = config.agent.build(spec, policy, game.temp or 0.0)
        players.append(player := player_for(config, envs, agent, model, game.max_noops))
        return player

    is_random = not (config.agent.uses_policy or config.plans)
    baseline = game(*score_cell) if is_random else Game(None, score_cell[1], is_baseline=True)
    first = [game(*score_cell), *[baseline] * with_random] * (score_cell in grid)
    order = list(dict.fromkeys([*first, *itertools.starmap(game, grid)]))
    played = _play(config, batches, order, player_of, progress, announce=bool(first))

    cells = [_cell(temp, limit, played[game(temp, limit)]) for temp, limit in grid]
    notes = [] if spec.has_noop else [f"{label} has no no-op action, so eval.noops does not apply."]
    if spec.traits.remembers:
        notes.append(
            f"Episodes of {label} may depend on earlier ones, so a new copy played each cell in order."
        )
    if model and model.foresight:
        notes.append(foresight_note(config))
    if config.env.simulated:
        notes.append("These episodes were played inside the world model, and are no score of the real game.")
    for name in spec.summed_counters:
        if not any(cell["info"].get(name) for cell in cells):
            notes.append(
                f"Warning: {name}, of env.sum_info, is 0 in every episode. Is it a key of the env's info?"
            )
    score = random_score = None
    if score_cell in grid:
        score = _score(config, played[game(*score_cell)], *score_cell)
    else:
        notes.append(f"The run's score is taken at {_cell_name(*score_cell)}, which is not in this grid.")
    if score and with_random:
        random_score = _score(config, played[baseline], None, score_cell[1])
    if score and random_score and not is_random:
        notes += _against_random(score, random_score["mean"])
    return {
        "step": step,
        "env": label,
        "protocol": spec.protocol,
        "agent": target_of("agent", config.agent),
        "epsilon": config.eval.epsilon if isinstance(config.agent, PolicyAgentConfig) else None,
        "simulated": config.env.simulated,
        "model": getattr(config.agent, "model", None) if config.plans else None,
        "foresight": model and model.foresight,
        "planning": _planning_speed(players),
        "overrides": overrides,
        "score": score,
        "random_score": random_score,
        "cells": cells,
        "metrics": {name: value for cell in cells for name, value in _metrics(cell).items()},
        "notes": notes + _notes(cells, config.eval.max_steps),
    }


def _play(
    config: Config,
    batches: Sequence[PlayedEnvs],
    order: list[Game],
    player_of: Callable[[Game, PlayedEnvs], Player],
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


def _against_random(score: dict[str, Any], random: float) -> list[str]:
    sign = 1 if score["goal"] == "max" else -1
    if sign * score["mean"] <= sign * random:
        return [NO_BETTER]
    if score["ci95"] and score["ci95"][0] <= random <= score["ci95"][1]:
        return [NOT_CLEARLY_BETTER]
    return []


def _planning_speed(players: Iterable[Player]) -> dict[str, float] | None:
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


def _interval(values: list[float], episodes: list[Episode]) -> list[float] | None:
    interval = None if _all_the_same(episodes) else mean_interval95(values)
    return list(interval) if interval else None


def _cell(temp: float, limit: int | None, episodes: list[Episode]) -> dict[str, Any]:
    returns = [episode.total_return for episode in episodes]
    clipped = [episode.clipped_return for episode in episodes]
    counters = ({name: value for name, value in each.info.items() if value is not None} for each in episodes)
    agents = column_means(episode.agent_returns for episode in episodes)
    return {
        "temp": temp,
        "max_noops": limit,
        "mean": fmean(returns),
        "ci95": _interval(returns, episodes),
        "clipped_mean": fmean(clipped),
        "clipped_ci95": _interval(clipped, episodes),
        "identical": _all_the_same(episodes),
        "info": column_means(counters),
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
