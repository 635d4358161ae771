"""The commands that train and play. They are imported only when one runs, which keeps --help quick."""

from __future__ import annotations

import importlib.util
import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlrun.cli import summaries
from rlrun.cli.output import Answer
from rlrun.config.checks import completed
from rlrun.config.layers.composing import Composition
from rlrun.config.layers.origins import origins_of
from rlrun.config.layers.overrides import Overrides
from rlrun.config.parsing.yaml_files import to_yaml
from rlrun.config.structuring import to_tree
from rlrun.config.trust import would_ask
from rlrun.context import Context
from rlrun.core.errors import UsageError, missing_extra
from rlrun.evaluation.agent_source import AgentSource, sources_named
from rlrun.evaluation.grid import Evaluation
from rlrun.evaluation.jobs import evaluate_runs, record_run
from rlrun.runs.finding import newest_path
from rlrun.runs.folder import RunFolder
from rlrun.runs.listing import Standing, standing_of_job
from rlrun.runs.sweep_folder import Job, SweepFolder
from rlrun.training import jobs
from rlrun.training.loop import Outcome

if TYPE_CHECKING:
    from rlrun.sweeps.jobs import SweepOutcome

logger = logging.getLogger(__name__)


def train(
    overrides: Overrides,
    context: Context,
    config_dir: Path | None,
    config: Path | None,
    resume: bool,
    overwrite: bool,
    cfg: bool,
    why: bool,
    multirun: bool,
) -> Answer:
    if not multirun:
        composition = jobs.composed(overrides, context.trust, config_dir, config, resume)
        if cfg or why:
            return _config_answer(composition, why)
        return _training_answer(jobs.train(composition.config, context, resume, overwrite), context)
    if overwrite or why:
        raise UsageError(f"--{'overwrite' if overwrite else 'why'} is for one run, and not for a sweep.")
    from rlrun.sweeps.jobs import start

    result = start(overrides, context, config_dir, config, resume, cfg)
    return _jobs_answer(result) if isinstance(result, list) else _sweep_answer(result, context)


def resume(overrides: Overrides, context: Context) -> Answer:
    path = overrides.run or newest_path(or_its_sweep=True)
    if not SweepFolder.is_at(path):
        return _training_answer(jobs.resume(path, overrides, context), context)
    from rlrun.sweeps.jobs import resume

    return _sweep_answer(resume(path, overrides, context), context)


def evaluate(overrides: Overrides, context: Context, config_dir: Path | None) -> Answer:
    evaluations = evaluate_runs(overrides, context, config_dir)
    return Answer(
        {"evaluations": evaluations}, lambda console: summaries.show_evaluations(console, evaluations)
    )


def record(overrides: Overrides, context: Context, config_dir: Path | None, watch: bool) -> Answer:
    videos = record_run(overrides, context, config_dir, watch)
    return Answer({"videos": videos}, lambda console: summaries.show_videos(console, videos))


def evaluate_model(overrides: Overrides, context: Context) -> Answer:
    if overrides.choices.keys() & {"env", "experiment"}:
        raise UsageError(
            "eval-model scores a run's model on that run's own episodes. Name the run, not an env."
        )
    source = _one_source("eval-model", overrides, context)
    from rlrun.evaluation import world_model

    result = world_model.evaluate_model(source, overrides.typed, context)
    return Answer(result, lambda console: summaries.show_model_evaluation(console, result))


def export(overrides: Overrides, context: Context, out: Path | None) -> Answer:
    if not all(map(importlib.util.find_spec, ("onnxscript", "onnxruntime"))):
        raise missing_extra("rlrun export", "onnx")
    if others := [
        word for word in overrides.typed if not word.startswith(("checkpoint=", "env.", "network."))
    ]:
        raise UsageError(f"{others[0]} has no bearing on an export, which takes a RUN and checkpoint=.")
    source = _one_source("export", overrides, context)
    from rlrun.export import job

    result = job.export(source, out)
    return Answer(result, lambda console: summaries.show_export(console, result))


def _one_source(command: str, overrides: Overrides, context: Context) -> AgentSource:
    if overrides.values.get("checkpoint", "").lower() == "all":
        raise UsageError(f"{command} takes one checkpoint: last, best or a step.")
    (source,) = sources_named(overrides, context.trust)
    return source


def _config_answer(composition: Composition, why: bool) -> Answer:
    tree = to_tree(completed(composition.config))
    if not why:
        return Answer(tree, lambda console: console.print(to_yaml(tree), end=""))
    origins = origins_of(tree, composition.layers())
    return Answer(
        {"config": tree, "origins": origins}, lambda console: summaries.show_origins(console, tree, origins)
    )


def _jobs_answer(planned: list[Job]) -> Answer:
    text = "---\n".join(f"# {job.name}\n{to_yaml(job.config or {})}" for job in planned)
    rows = [{"name": job.name, "overrides": job.overrides, "config": job.config} for job in planned]
    return Answer({"jobs": rows}, lambda console: console.print(text, end=""))


def _beside_the_score(evaluation: Evaluation | None) -> dict[str, Any]:
    evaluation = evaluation or {}
    random, notes = evaluation.get("random_score"), evaluation.get("notes", [])
    facts = {key: evaluation.get(key) for key in ("protocol", "eval_env")}
    return facts | {"random": random and random["mean"], "notes": notes}


def _last_evaluation(standing: Standing) -> Evaluation | None:
    return (
        RunFolder(standing.run).evaluations.of_training(standing.step)
        if standing.status == "finished"
        else None
    )


def _training_answer(outcome: Outcome, context: Context) -> Answer:
    stopped = outcome.status == "stopped"
    if stopped:
        command = summaries.resume_command(outcome.run, would_ask(RunFolder(outcome.run).read_config()))
        logger.info(f"Stopped at step {outcome.step:,}. Go on with:\n  {command}")
    row = {"run": str(outcome.run), "status": outcome.status, "step": outcome.step, "score": outcome.score}
    row |= _beside_the_score(outcome.evaluation)
    signal = context.signals.number
    status = 128 + signal if stopped and signal else 0
    return Answer({"runs": [row]}, lambda console: summaries.show_outcome(console, outcome), status)


def _sweep_answer(outcome: SweepOutcome, context: Context) -> Answer:
    sweep, best, signal = outcome.sweep, outcome.best, context.signals.number
    standings = [standing_of_job(sweep, job) for job in sweep.record.jobs]
    standings = [
        replace(each, error="It could not be extended.") if each.run in outcome.not_extended else each
        for each in standings
    ]
    statuses = {each.status for each in standings}
    if signal or statuses != {"finished"}:
        needs_trust = any(job.config and would_ask(sweep.config_of(job)) for job in sweep.record.jobs)
        logger.info(f"Go on with:\n  {summaries.resume_command(sweep.path, needs_trust)}")
    pairs = zip(standings, sweep.record.jobs, strict=True)
    rows = [
        summaries.row_of(each) | _beside_the_score(_last_evaluation(each)) | {"overrides": job.overrides}
        for each, job in pairs
    ]
    notes = {each.run: row["notes"] for each, row in zip(standings, rows, strict=True)}
    places = {job.name: place for place, (trial, _) in enumerate(outcome.trials) for job in trial.jobs}
    standings.sort(key=lambda each: places.get(each.run.name, 0))
    has_tasks = len(places) > len(outcome.trials)
    trials = [
        {
            "overrides": trial.overrides,
            "score": score,
            "envs": trial.means if trial.by_env.keys() - {""} else {},
        }
        for trial, score in outcome.trials
    ]
    return Answer(
        {"runs": rows, "sweep": str(sweep.path), "best": best, "trials": trials},
        lambda console: summaries.show_sweep(console, sweep.path, standings, notes, best, trials * has_tasks),
        128 + signal if signal else int(bool(statuses & {"failed", "damaged"} or outcome.not_extended)),
    )
