"""The bodies of the commands that only read: `report`, `runs` and `list`."""

from pathlib import Path

from rich.console import Console

from rlrun.cli import summaries
from rlrun.cli.output import Answer
from rlrun.cli.tables import add_row, new_table, plain, print_whole
from rlrun.config.catalog import Catalog
from rlrun.config.overrides import GROUPS, home_expanded
from rlrun.context import Context
from rlrun.core.errors import UsageError, nearest_match
from rlrun.reports import tables
from rlrun.reports.study import Study, study_of
from rlrun.runs.files import short_path
from rlrun.runs.folder import OUTPUTS
from rlrun.runs.listing import runs_under


def report(
    context: Context,
    paths: list[Path],
    out: Path | None,
    figures: Path | None,
    metrics: list[str],
    as_csv: bool,
) -> Answer:
    from rlrun.reports import page  # it loads matplotlib

    paths = [home_expanded(path) for path in paths] or [OUTPUTS]
    study = study_of(paths)
    html = (
        home_expanded(out) if out else (paths[0] if len(paths) == 1 else OUTPUTS) / "report.html"
    ).absolute()
    page.check_target(html)
    sections = page.sections_of(
        study, [name for each in metrics for name in each.split(",")], context.progress
    )
    page.write_page(
        html,
        study,
        sections,
        ", ".join(path.resolve().name for path in paths[:3]) + ", ..." * (len(paths) > 3),
    )
    files = page.write_figures(home_expanded(figures).absolute(), sections) if figures else []

    def show(console: Console) -> None:
        if as_csv:
            console.file.write(tables.as_csv(study))
            return
        _show_study(console, study)
        console.print(f"Page:    {short_path(html)}")
        if files:
            console.print(f"Figures: {short_path(files[0].parent)}")

    return Answer(study.as_document() | {"html": str(html), "figures": list(map(str, files))}, show)


def _show_study(console: Console, study: Study) -> None:
    titled = [(f"{contest.title}: ", tables.score_table(contest)) for contest in study.contests]
    titled += [("All envs, ", tables.overall_table(study)), ("", tables.left_out_table(study))]
    for prefix, content in titled:
        if content.rows:
            table = new_table(*content.header, numbers=content.numbers)
            for row in content.rows:
                add_row(table, *row)
            console.print(plain(prefix + content.title), style="bold")
            print_whole(console, table)
            console.print()
    for note in study.notes:
        console.print(plain(note), style="yellow")


def runs(context: Context, path: Path | None) -> Answer:
    folder = (home_expanded(path) if path else OUTPUTS).absolute()
    found = runs_under(folder) if path or folder.exists() else []
    standings = [each for each in found if each.kind == "train"]

    def show(console: Console) -> None:
        if standings:
            summaries.show_runs(console, standings, within=Path.cwd())
        else:
            console.print(f"There is no run in {short_path(folder)}.")

    return Answer({"runs": [summaries.row_of(each) for each in standings]}, show)


def list_options(context: Context, group: str | None, config_dir: Path | None) -> Answer:
    if group and group not in GROUPS:
        raise UsageError(
            f"{group} is not a config group.{nearest_match(group, GROUPS)}\nAllowed: {', '.join(GROUPS)}."
        )
    catalog = Catalog(config_dir and home_expanded(config_dir))
    offers = {
        each: [{"name": name, "description": catalog.describe(each, name)} for name in catalog.options(each)]
        for each in ([group] if group else GROUPS)
    }

    def show(console: Console) -> None:
        for each, options in offers.items():
            width = max(len(option["name"]) for option in options)
            for option in options:
                console.print(plain(f"{each}={option['name']:{width}}  {option['description']}".rstrip()))

    return Answer({"groups": offers}, show)
