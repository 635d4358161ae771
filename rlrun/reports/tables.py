"""A study's tables, as text: for the terminal and the page alike, and as CSV."""

import csv
import io
from dataclasses import dataclass
from typing import Any

from rlrun.reports.grouping import differing_keys
from rlrun.reports.study import Contest, Study
from rlrun.reports.wording import interval, number
from rlrun.runs.files import short_path

_CSV_COLUMNS = (
    "name",
    "env",
    "metric",
    "goal",
    "temp",
    "step",
    "seeds",
    "iqm",
    "ci95_low",
    "ci95_high",
    "scores",
    "note",
)


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    numbers: range = range(0)  # the columns that hold them


def score_table(contest: Contest) -> Table:
    random = "" if contest.random_score is None else f"; a random agent has {number(contest.random_score)}"
    title = f"{contest.label}, {'lower' if contest.sign < 0 else 'higher'} is better{random}"
    rows = [
        [
            group.name + (f" [{', '.join(group.labels)}]" if group.labels else ""),
            group.settings["score.temp"],
            f"{group.step:,}",
            str(len(group.runs)),
            number(group.iqm),
            interval(group.ci95) or "-",
            group.caution or "",
        ]
        for group in contest.groups
    ]
    return Table(title, ["group", "temp", "steps", "seeds", "IQM", "95% interval", ""], rows, range(1, 6))


def overall_table(study: Study) -> Table:
    rows = [
        [each.name, str(each.runs), number(each.iqm), interval(each.ci95) or "-", each.caution or ""]
        for each in study.overall
    ]
    title = "normalised: on each env, 0 is the random agent and 1 the best group"
    return Table(title, ["group", "runs", "IQM", "95% interval", ""], rows, range(1, 4))


def left_out_table(study: Study) -> Table:
    rows = [[short_path(each.run), each.status, f"{each.step:,}", each.reason] for each in study.left_out]
    return Table("These runs are in no figure", ["run", "status", "step", "reason"], rows, range(2, 3))


def runs_table(contest: Contest) -> Table:
    rows = [
        [group.name, run.folder.path.name, str(run.seed), number(run.score)]
        for group in contest.groups
        for run in group.runs
    ]
    return Table("Each run", ["group", "run", "seed", contest.label], rows, range(2, 4))


def differences_table(contest: Contest) -> Table:
    groups = contest.drawn
    keys = differing_keys([group.settings for group in groups])
    rows = [[key, *(group.settings.get(key, "-") for group in groups)] for key in keys]
    return Table("Config differences", ["key", *(group.name for group in groups)], rows)


def as_csv(study: Study) -> str:
    """A row for each group, each normalised score, and each run that was left out."""
    document, text = study.as_document(), io.StringIO()
    rows = [
        *(
            each | {"seeds": len(each["seeds"]), "scores": " ".join(map(str, each["scores"]))}
            for each in document["groups"]
        ),
        *(
            each | {"env": "all", "metric": "normalised", "goal": "max", "seeds": each["runs"]}
            for each in document["normalised"]
        ),
        *(
            each | {"name": each["run"], "caution": f"left out, {each['status']}: {each['reason']}"}
            for each in document["left_out"]
        ),
    ]
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_CSV_COLUMNS)
    for row in rows:
        low, high = row.get("ci95") or (None, None)
        row |= {"ci95_low": low, "ci95_high": high, "note": row["caution"]}
        writer.writerow(_inert(row.get(column)) for column in _CSV_COLUMNS)
    return text.getvalue()


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
