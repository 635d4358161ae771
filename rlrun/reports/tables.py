"""A study's tables, as text: for the terminal and the page alike, and as CSV."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from rlrun.reports.grouping import differing_keys
from rlrun.reports.pairing import Difference
from rlrun.reports.reading import LeftOut
from rlrun.reports.study import Contest, Study
from rlrun.runs.files import short_path
from rlrun.stats.wording import counted, first_few, interval, number, span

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
    "evaluation",
    "baseline",
    "difference",
    "difference_low",
    "difference_high",
)


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    numbers: range = range(0)  # the columns that hold them


def score_table(study: Study, contest: Contest) -> Table:
    random = "" if contest.random_score is None else f"; a random agent has {number(contest.random_score)}"
    title = f"{contest.label}, {'lower' if contest.sign < 0 else 'higher'} is better{random}"
    gaps = [contest.difference_of(group) for group in contest.groups]
    paired = [f"mean less {name}" for name in {each.baseline for each in gaps if each}]
    rows = [
        [
            group.name + (f" [{', '.join(group.labels)}]" if group.labels else ""),
            *(
                ("-", "-", "-")
                if group.is_baseline
                else (group.settings["score.temp"], f"{group.step:,}", str(len(group.runs)))
            ),
            number(group.iqm),
            interval(group.ci95) or "-",
            *[_in_words(gap)] * len(paired),
            group.sources,
            _caution(study, group.caution),
        ]
        for group, gap in zip(contest.groups, gaps, strict=True)
    ]
    header = ["group", "temp", "steps", "seeds", "IQM", "95% interval", *paired, "evaluation", ""]
    return Table(title, header, rows, range(1, 6 + len(paired)))


def _in_words(gap: Difference | None) -> str:
    if not (gap and gap.ci95):
        return number(gap.mean) if gap else "-"
    return f"{number(gap.mean)} ({interval(gap.ci95)}{', for this seed' * gap.has_a_lone_seed})"


def _caution(study: Study, caution: str | None) -> str:
    return caution if caution and caution != study.shared_caution else ""


def overall_table(study: Study) -> Table:
    rows = [
        [
            each.name,
            str(each.runs),
            number(each.iqm),
            interval(each.ci95) or "-",
            _caution(study, each.caution),
        ]
        for each in study.overall_to_show
    ]
    title = "normalised: on each env, 0 is the random agent and 1 the best group"
    return Table(title, ["group", "runs", "IQM", "95% interval", ""], rows, range(1, 4))


def atari_tables(study: Study) -> list[Table]:
    if not (atari := study.atari):
        return []
    scores = [
        [each.name, number(each.iqm), interval(each.ci95) or "-", _caution(study, each.caution)]
        for each in atari.methods
    ]
    pairs = [
        [each["group"], each["against"], number(each["probability"]), interval(each["ci95"]) or "-"]
        for each in atari.improvements
    ]
    title = f"human-normalised over {counted(len(atari.games), 'game')}: 0 is random play and 1 a human"
    header = ["game", "random", "human", *(each.name for each in atari.methods)]
    games = [[game, *map(number, atari.scores_on(game))] for game in atari.games]
    return [
        Table("the score on each game", header, games, range(1, len(header))),
        Table(title, ["group", "IQM", "95% interval", ""], scores, range(1, 3)),
        Table(
            "probability of improvement on a game",
            ["group", "over", "probability", "95% interval"],
            pairs,
            range(2, 4),
        ),
    ]


def left_out_table(study: Study) -> Table:
    """Runs that are left out for the same reason share a row."""
    alike: defaultdict[tuple[str, str], list[LeftOut]] = defaultdict(list)
    for each in study.left_out:
        alike[each.status, each.reason].append(each)
    rows = [
        [
            f"{counted(len(runs), 'run')}: " * (len(runs) > 1)
            + first_few([short_path(each.run) for each in runs]),
            status,
            span([each.step for each in runs]),
            reason,
        ]
        for (status, reason), runs in alike.items()
    ]
    return Table("These runs are in no figure", ["run", "status", "step", "reason"], rows, range(2, 3))


def runs_table(contest: Contest) -> Table:
    rows = [
        [
            group.name,
            run.folder.path.name,
            str(run.seed),
            number(run.score),
            f"eval/{run.evaluation}" if run.evaluation else "diverged",
        ]
        for group in contest.groups
        for run in group.runs
    ]
    return Table("Each run", ["group", "run", "seed", contest.label, "from"], rows, range(2, 4))


def differences_table(contest: Contest) -> Table:
    groups = [group for group in contest.drawn if not group.is_baseline]
    keys = differing_keys([group.settings for group in groups])
    rows = [[key, *(group.settings.get(key, "-") for group in groups)] for key in keys]
    return Table("Config differences", ["key", *(group.name for group in groups)], rows)


def as_csv(study: Study) -> str:
    """A row for each group, each normalised score, and each run that was left out."""
    document = study.as_document()
    rows = [
        *(
            each
            | {
                "seeds": len(each["seeds"]),
                "scores": " ".join(map(str, each["scores"])),
                "evaluation": group.sources,
            }
            for each, group in zip(document["groups"], study.groups, strict=True)
        ),
        *(
            each | {"env": "all", "metric": "normalised", "goal": "max", "seeds": each["runs"]}
            for each in document["normalised"]
        ),
        *(
            each | {"env": "atari", "metric": "human_normalised", "goal": "max"}
            for each in (document["human_normalised"] or {}).get("methods", ())
        ),
        *(
            each | {"name": each["run"], "caution": f"left out, {each['status']}: {each['reason']}"}
            for each in document["left_out"]
        ),
    ]
    for row in rows:
        low, high = row.get("ci95") or (None, None)
        row |= {"ci95_low": low, "ci95_high": high, "note": row["caution"]}
        if gap := row.get("difference"):
            low, high = gap["ci95"] or (None, None)
            row |= {
                "baseline": gap["baseline"],
                "difference": gap["mean"],
                "difference_low": low,
                "difference_high": high,
            }
    return csv_text([_CSV_COLUMNS, *([row.get(column) for column in _CSV_COLUMNS] for row in rows)])


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
