"""A command's result as a person reads it."""

import shlex
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from rich.console import Console

from rlrun.cli.tables import add_row, new_table, plain, print_whole
from rlrun.config.dicts import Tree, flattened
from rlrun.config.settings import as_typed
from rlrun.evaluation.grid import NO_BETTER, NOT_CLEARLY_BETTER, Evaluation
from rlrun.runs.files import short_path
from rlrun.runs.folder import JOB_LOG
from rlrun.runs.listing import Standing
from rlrun.stats.wording import first_few, interval, number, with_counts
from rlrun.training.loop import Outcome

_WIDEST_SETTING = 44


def show_origins(console: Console, tree: Tree, origins: dict[str, str]) -> None:
    lines = {key: f"{key}={as_typed(value)}" for key, value in flattened(tree).items()}
    width = min(max(map(len, lines.values())), _WIDEST_SETTING)
    for key, line in lines.items():
        console.print(plain(f"{line:{width}}  # {origins[key]}"))


def show_evaluations(console: Console, evaluations: list[Evaluation]) -> None:
    """Notes that several share come last, once."""
    notes = [note for evaluation in evaluations for note in evaluation["notes"]]
    shared = {note for note, count in Counter(notes).items() if count > 1}
    several_runs = len({each["run"] for each in evaluations}) > 1
    for evaluation in evaluations:
        if several_runs:
            console.print(plain(f"\n{short_path(Path(evaluation['run']))}"), style="bold")
        show_evaluation(
            console, evaluation | {"notes": [note for note in evaluation["notes"] if note not in shared]}
        )
    _show_notes(console, with_counts(filter(shared.__contains__, notes), "evaluation"))
    if len(evaluations) > 1:
        _show_scores(console, evaluations)


def _show_scores(console: Console, evaluations: list[Evaluation]) -> None:
    table = new_table("run", "step", "score", "95% interval", "of", "on", numbers=range(1, 4))
    for each in evaluations:
        score = each["score"]
        figures = (
            (number(score["mean"]), interval(score["ci95"]), score["metric"]) if score else ("-", "-", "-")
        )
        add_row(table, short_path(Path(each["run"])), f"{each['step']:,}", *figures, _env_name(each))
    console.print()
    print_whole(console, table)


def _show_notes(console: Console, notes: list[str]) -> None:
    for note in notes:
        console.print(note, style="yellow" if note.startswith("Warning") else None)


def show_evaluation(console: Console, evaluation: Evaluation) -> None:
    cells = evaluation["cells"]
    has_noops = cells[0]["max_noops"] is not None
    counters = list(dict.fromkeys(name for cell in cells for name in cell["info"]))
    step = "" if evaluation["step"] is None else f" at step {evaluation['step']:,}"
    count = len(cells[0]["episodes"])
    console.print(
        f"{_env_name(evaluation)}, agent {evaluation['agent']}{step}, "
        f"{count} episode{'s' * (count != 1)} a cell"
    )

    table = new_table("temp", *["no-ops"] * has_noops, "return", "95% interval", "clipped", *counters)
    for cell in cells:
        table.add_row(
            f"{cell['temp']:g}",
            *[str(cell["max_noops"])] * has_noops,
            number(cell["mean"]),
            "same game" if cell["identical"] else interval(cell["ci95"]) or "-",
            number(cell["clipped_mean"]),
            *(number(cell["info"][name]) if name in cell["info"] else "-" for name in counters),
        )
    print_whole(console, table)
    _show_notes(console, evaluation["notes"])
    if agents := cells[0].get("agent_returns"):
        returns = ", ".join(f"{name} {number(value)}" for name, value in agents.items())
        console.print(plain(f"Agents: {returns} (temperature {cells[0]['temp']:g})"))
    if speed := evaluation.get("planning"):
        decisions, steps = speed["decisions_per_second"], speed["steps_per_second"]
        console.print(f"Speed:  {decisions:,.1f} decisions and {steps:,.1f} steps a second")
    if score := evaluation["score"]:
        console.print(_score_line(evaluation, score), style="bold")
    if "file" in evaluation:
        console.print(f"Saved: {short_path(Path(evaluation['file']))}")


def show_model_evaluation(console: Console, result: dict[str, Any]) -> None:
    console.print(f"{_env_name(result)}, the world model at step {result['step']:,}, on held-out stretches")
    table = new_table("steps", "stretches", "model", "reward accuracy", "frame error", "where it changed")
    for at, count in result["stretches"].items():
        for name, prefix in (("learned", ""), ("do-nothing", "baseline/")):
            names = "reward_accuracy", "frame_error", "changed_frame_error"
            figures = (result["metrics"][f"{prefix}{figure}/{at}"] for figure in names)
            shown = ("-" if each is None else f"{each:.3f}" for each in figures)
            table.add_row(*(("", "") if prefix else (at.removeprefix("at_"), str(count))), name, *shown)
    print_whole(console, table)
    for note in result["notes"]:
        console.print(note)
    console.print(f"Saved: {short_path(Path(result['file']))}")
    if result["video"]:
        console.print(f"Video: {short_path(Path(result['video']))}")


def show_outcome(console: Console, outcome: Outcome) -> None:
    if outcome.evaluation:
        show_evaluation(console, outcome.evaluation)
    console.print(f"Run:    {short_path(outcome.run)} ({outcome.status} at step {outcome.step:,})")
    for video in outcome.videos if outcome.status == "finished" else ():
        console.print(f"Video:  {short_path(video)}")
    if outcome.curves:
        console.print(f"Curves: {short_path(outcome.curves)}")
    if outcome.visits:
        console.print(f"Visits: {short_path(outcome.visits)}")


def show_videos(console: Console, videos: list[dict[str, Any]]) -> None:
    for video in videos:
        place = short_path(Path(video["path"])) if video["path"] else "Shown"
        protocol = f" (protocol {video['protocol']})" if video["protocol"] else ""
        capped = ", cut off at record.max_steps" if video["capped"] else ""
        result = f"{'simulated ' * video['simulated']}return {video['return']:g}"
        console.print(f"{place}: {result}{protocol} in {video['length']:,} steps{capped}")
        if video["imagined"]:
            console.print(f"{short_path(Path(video['imagined']))}: what the planner imagined")


def row_of(standing: Standing) -> dict[str, Any]:
    facts = {name: getattr(standing, name) for name in ("status", "step", "score", "eval_env", "error")}
    return {"run": str(standing.run), **facts}


def show_runs(console: Console, standings: list[Standing], within: Path) -> None:
    def name(path: Path) -> str:
        return str(path.relative_to(within)) if within in path.parents else short_path(path)

    held_out = any(each.eval_env for each in standings)
    table = new_table("run", "status", "step", "score", *["scored with"] * held_out, numbers=range(2, 4))
    for each in standings:
        score = "-" if each.score is None else number(each.score)
        add_row(table, name(each.run), each.status, f"{each.step:,}", score, *[each.eval_env] * held_out)
    print_whole(console, table)
    failed: defaultdict[str | None, list[Path]] = defaultdict(list)
    for each in (each for each in standings if each.error):
        failed[each.reason].append(each.run)
    for reason, runs in failed.items():
        console.print(plain(f"{first_few(list(map(name, runs)), 1)}: {reason}"), style="yellow")
        if (log := runs[0] / JOB_LOG).exists():
            console.print(plain(f"  See {short_path(log)}"))


def show_sweep(
    console: Console,
    path: Path,
    standings: list[Standing],
    notes: dict[Path, list[str]],
    best: dict[str, Any] | None,
    trials: list[dict[str, Any]],
) -> None:
    """`notes` has those of each job's last evaluation. `trials` are given if each has several jobs."""
    if troubled := [each for each in standings if not trials or each.status != "finished"]:
        show_runs(console, troubled, within=path)
    if trials:
        _show_trials(console, trials)
    for verdict in (NO_BETTER, NOT_CLEARLY_BETTER):
        if names := [run.name for run, each in notes.items() if verdict in each]:
            console.print(plain(f"{first_few(names)}: {verdict}"), style="yellow")
    if best:
        console.print(f"Best:   {number(best['score'])}, which flatters it. Confirm it on other seeds:")
        console.print(f"  {best['command']}", style="bold")
    console.print(f"Report: rlrun report {shlex.quote(short_path(path))}")


def _show_trials(console: Console, trials: list[dict[str, Any]]) -> None:
    keys = [word.partition("=")[0] for word in trials[0]["overrides"]]
    envs = list(dict.fromkeys(env for trial in trials for env in trial["envs"]))
    table = new_table(*map(plain, keys + envs), "score", numbers=range(len(keys), len(keys + envs) + 1))
    for trial in trials:
        scores = (*map(trial["envs"].get, envs), trial["score"])
        values = (word.partition("=")[2] for word in trial["overrides"])
        add_row(table, *values, *("-" if each is None else number(each) for each in scores))
    print_whole(console, table)
    if envs[1:]:
        console.print(
            "On each env, a random agent counts as 0 and the best trial as 1. The score is the mean."
        )


def resume_command(folder: Path, needs_trust: bool) -> str:
    path = short_path(folder)
    return shlex.join(
        ["rlrun", "resume", f"./{path}" if path.startswith(("-", "~")) else path, *["--trust"] * needs_trust]
    )


def _env_name(evaluation: Evaluation) -> str:
    protocol = f" (protocol {evaluation['protocol']})" if evaluation["protocol"] else ""
    typed = [word for word in evaluation["overrides"] if word.startswith("env.")]
    own = " ".join(filter(None, [evaluation.get("eval_env"), *typed]))
    return plain(evaluation["env"] + protocol + f" with {own}" * bool(own))


def _score_line(evaluation: Evaluation, score: dict[str, Any]) -> str:
    details = [f"95% interval {interval(score['ci95'])}"] if score["ci95"] else []
    details.append(f"temperature {score['temp']:g}")
    if epsilon := evaluation.get("epsilon"):
        details.append(f"ε {epsilon:g}")
    if score["goal"] == "min":
        details.append("lower is better")
    if evaluation["protocol"]:
        details.append(f"protocol {evaluation['protocol']}")
    if own := evaluation.get("eval_env"):
        details.append(plain(own))
    if evaluation.get("foresight"):
        details.append("with foresight")
    if evaluation.get("model") == "learned":
        details.append("planned in the learned model")
    metric = score["metric"].removeprefix("info/")
    line = f"Score:  {metric} {number(score['mean'])} ({'; '.join(details)})"
    random = evaluation["random_score"]
    if not random:
        return line
    lead = evaluation.get("over_random")
    paired = f" (the score less this, in pairs: {interval(lead['ci95'])})" if lead and lead["ci95"] else ""
    return f"{line}\nRandom: {metric} {number(random['mean'])}{paired}"


def show_export(console: Console, result: dict[str, Any]) -> None:
    table = new_table("", "name", "shape", "type", numbers=range(0))
    for kind in ("input", "output"):
        for name, tensor in result[f"{kind}s"].items():
            add_row(table, kind, name, " × ".join(map(str, tensor["shape"])), tensor["type"])
    print_whole(console, table)
    checked = result["checked"]
    console.print(
        f"In onnxruntime it acts as the agent does in {checked['equal']} of {checked['steps']} steps."
    )
    console.print(f"Wrote {short_path(Path(result['file']))}")
