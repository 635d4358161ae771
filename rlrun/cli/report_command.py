"""The body of `rlrun report`."""

from pathlib import Path

from rich.console import Console

from rlrun.cli.output import Answer
from rlrun.cli.tables import add_row, new_table, plain, print_whole
from rlrun.config.layers.overrides import home_expanded
from rlrun.context import Context
from rlrun.core.errors import UsageError
from rlrun.reports import latex, page, tables
from rlrun.reports.study import Study, study_of
from rlrun.runs.files import short_path
from rlrun.runs.folder import OUTPUTS


def report(
    context: Context,
    paths: list[Path],
    out: Path | None,
    figures: Path | None,
    metrics: list[str],
    labels: list[str],
    published: list[str],
    evaluation: str,
    baseline: str | None,
    smooth: float,
    as_csv: bool,
    as_latex: bool,
) -> Answer:
    if evaluation not in ("training", "largest"):
        raise UsageError(f"--evaluation {evaluation} is unknown.\nAllowed: training, largest.")
    if not 0 <= smooth <= 1:
        raise UsageError(f"--smooth {smooth:g} is not a share of a run's steps. Give 0 to 1, such as 0.1.")
    paths = [home_expanded(path) for path in paths]
    tex_files = [path for path in paths if as_latex and path.suffix == ".tex"]
    paths = [path for path in paths if path not in tex_files] or [OUTPUTS]
    study = study_of(paths, labels, _items(published), evaluation == "largest", baseline)
    if as_latex and not study.contests:
        raise UsageError("--latex has nothing to write: no run has finished with a score.")
    html = (
        home_expanded(out) if out else (paths[0] if len(paths) == 1 else OUTPUTS) / "report.html"
    ).absolute()
    page.check_target(html)
    for path in tex_files:
        page.check_target(path, "--latex", latex.MARK.encode())

    sections = page.sections_of(study, _items(metrics), smooth, context.progress)
    title = ", ".join(path.resolve().name for path in paths[:3]) + ", ..." * (len(paths) > 3)
    page.write_page(html, study, sections, title)
    files = page.write_figures(home_expanded(figures).absolute(), sections) if figures else []
    table = latex.as_latex(study) if as_latex else ""
    for path in tex_files:
        page.write_file(path.absolute(), table.encode())

    def show(console: Console) -> None:
        if as_csv or (as_latex and not tex_files):
            console.file.write(tables.as_csv(study) if as_csv else table)
            return
        _show_study(console, study)
        console.print(f"Page:    {short_path(html)}")
        if files:
            console.print(f"Figures: {short_path(files[0].parent)}")
        for path in tex_files:
            console.print(f"Table:   {short_path(path.absolute())}")

    written = {"html": str(html), "figures": list(map(str, files)), "latex": table or None}
    return Answer(study.as_document() | written, show)


def _items(typed: list[str]) -> list[str]:
    return [item for each in typed for item in each.split(",")]


def _show_study(console: Console, study: Study) -> None:
    titled = [(f"{contest.title}: ", tables.score_table(study, contest)) for contest in study.contests]
    titled += [("Atari, ", each) for each in tables.atari_tables(study)]
    titled += [("All envs, ", tables.overall_table(study)), ("", tables.left_out_table(study))]
    for prefix, content in titled:
        if content.rows:
            table = new_table(*content.header, numbers=content.numbers)
            for row in content.rows:
                add_row(table, *row)
            console.print(plain(prefix + content.title), style="bold")
            print_whole(console, table)
            console.print()
    for note in study.notes_to_show:
        console.print(plain(note), style="yellow")
