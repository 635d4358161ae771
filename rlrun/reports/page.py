"""One HTML file that holds all it shows, and runs no script."""

import base64
from dataclasses import dataclass
from pathlib import Path

import jinja2

from rlrun.core.errors import UsageError, nearest_match
from rlrun.core.protocols import Progress
from rlrun.reports import figures, tables
from rlrun.reports.curve_figures import curve_of, learning_curves, learning_on_all_envs, performance_profiles
from rlrun.reports.drawing import Palette, Picture
from rlrun.reports.grouping import Group
from rlrun.reports.reading import ScoredRun
from rlrun.reports.series import AXES, Curves, read_curves
from rlrun.reports.study import Contest, Study
from rlrun.runs.files import write_whole, writing
from rlrun.runs.folder import safe_name
from rlrun.stats.wording import counted, first_few, number

_MARK = b'<meta name="generator" content="rlrun">'
_VIDEO_BYTES = 100_000_000  # in all; browsers are slow to open more


@dataclass(frozen=True)
class Video:
    caption: str
    content: bytes | None


@dataclass(frozen=True)
class Section:
    title: str
    scores: list[tables.Table]
    pictures: list[Picture]
    videos: list[Video]
    details: list[tables.Table]


def check_target(path: Path, flag: str = "--out", mark: bytes = _MARK) -> None:
    """Only a file that starts with `mark` may be replaced."""
    if path.is_dir() and not path.is_symlink():
        raise UsageError(f"{flag} {path} is a folder. Name a file, such as {path / 'report.html'}.")
    if path.exists() and not path.is_symlink():  # a link is replaced, and not followed
        with writing(path), path.open("rb") as file:
            start = file.read(1000)
        if start and mark not in start:
            raise UsageError(f"{path} is not an rlrun report, and would be overwritten. Give another {flag}.")


def sections_of(study: Study, metrics: list[str], share: float, progress: Progress) -> list[Section]:
    """`share` is the smoothing. Runs without a curve are added to the study's notes."""
    curves = [
        [
            [read_curves(run.folder, [curve_of(contest), *metrics], share) for run in group.trained]
            for group in contest.drawn
        ]
        for contest in study.contests
    ]
    runs = [run for contest in curves for group in contest for run in group]
    _check_metrics(metrics, {name for run in runs for name in run.logged})
    if count := sum(run.is_damaged for run in runs):
        study.notes.append(f"The logs of {counted(count, 'run')} are missing or damaged, and give no curve.")
    if bare := [
        contest.title
        for contest, groups in zip(study.contests, curves, strict=True)
        if any(not (run.is_damaged or curve_of(contest) in run.points) for group in groups for run in group)
    ]:
        study.notes.append(
            f"On {first_few(bare)}, runs ended before any training episode did, and have no curve."
        )
    progress.begin("Drawing", len(study.contests))
    palette = Palette(study)
    sections = [overview] if (overview := _overview(study, curves, share, palette)).pictures else []
    room = _VIDEO_BYTES
    for done, (contest, own) in enumerate(zip(study.contests, curves, strict=True), 1):
        videos = []
        for group in (each for each in contest.drawn if each.trained):
            videos.append(_video_of(contest, group, room))
            room -= len(videos[-1].content or b"")
        details = [
            each for each in (tables.differences_table(contest), tables.runs_table(contest)) if each.rows
        ]
        pictures = _pictures(contest, own, metrics, share, palette)
        pictures += filter(None, (_visits_of(contest, group) for group in contest.drawn))
        sections.append(
            Section(contest.title, [tables.score_table(study, contest)], pictures, videos, details)
        )
        progress.advance(done)
    return sections


def _overview(study: Study, curves: list[list[list[Curves]]], share: float, palette: Palette) -> Section:
    pictures: list[Picture | None] = []
    if len(study.contests) > 1:
        pictures += [learning_on_all_envs(study.contests, curves, axis, share, palette) for axis in AXES]
    if study.atari:
        pictures.append(figures.normalised(study.atari.methods, "human-normalised", palette))
        pictures.append(performance_profiles(study.atari, palette))
    if study.overall_to_show:
        pictures.append(figures.normalised(study.overall, "normalised", palette))
    scores = [each for each in (*tables.atari_tables(study), tables.overall_table(study)) if each.rows]
    return Section("All envs", scores, list(filter(None, pictures)), [], [])


def _check_metrics(metrics: list[str], logged: set[str]) -> None:
    for name in set(metrics) - logged:
        allowed = ", ".join(sorted(logged - set(AXES))) or "none"
        raise UsageError(
            f"--metric {name} is in no finished run's log.{nearest_match(name, logged)}\nLogged: {allowed}."
        )


def _pictures(
    contest: Contest, curves: list[list[Curves]], metrics: list[str], share: float, palette: Palette
) -> list[Picture]:
    names = dict.fromkeys([curve_of(contest), *metrics])
    drawn = (learning_curves(contest, curves, name, share, palette) for name in names)
    pictures = (
        figures.scores(contest, palette),
        *drawn,
        figures.evaluation_grids(contest),
        figures.chances(contest),
    )
    return list(filter(None, pictures))


def _middle_run(contest: Contest, runs: list[ScoredRun]) -> ScoredRun:
    """Not the best. Of two in the middle, the worse."""
    return sorted(runs, key=lambda run: contest.sign * run.score)[(len(runs) - 1) // 2]


def _caption(group: Group, run: ScoredRun) -> str:
    return f"{group.name}, seed {run.seed}, which scored {number(run.score)}"


def _visits_of(contest: Contest, group: Group) -> Picture | None:
    mapped = [run for run in group.trained if run.folder.visit_map.is_file()]
    if not mapped:
        return None
    run = _middle_run(contest, mapped)
    caption = f"Visits in training: {_caption(group, run)}."
    return Picture(f"visits_{group.method}", caption, {"png": run.folder.visit_map.read_bytes()})


def _video_of(contest: Contest, group: Group, room: int) -> Video:
    if not (recorded := [run for run in group.trained if run.folder.last_training_video()]):
        return Video(f"{group.name}: no video was recorded.", None)
    run = _middle_run(contest, recorded)
    caption, path = _caption(group, run), run.folder.last_training_video()
    assert path is not None
    if path.stat().st_size > room:
        return Video(f"{caption}: {run.folder.path.name}/videos/{path.name} is too large.", None)
    return Video(caption, path.read_bytes())


def write_page(path: Path, study: Study, sections: list[Section], title: str) -> None:
    environment = jinja2.Environment(loader=jinja2.PackageLoader("rlrun.reports", "."), autoescape=True)
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.filters["file_name"] = safe_name
    groups = study.groups
    summary = f"{counted(sum(len(group.runs) for group in groups), 'run')} in {counted(len(groups), 'group')}"
    page = environment.get_template("page.html").render(
        title=title,
        summary=summary,
        sections=sections,
        notes=study.notes_to_show,
        left_out=tables.left_out_table(study),
    )
    write_file(path, page.encode(errors="replace"))


def write_figures(folder: Path, sections: list[Section]) -> list[Path]:
    paths = []
    # An overview without a table is number 0, which leaves the envs' numbers as they are without it.
    for place, section in enumerate(sections, int(all(each.scores for each in sections))):
        for picture in section.pictures:
            for form, content in picture.files.items():
                paths.append(folder / f"{place}_{safe_name(section.title)}_{safe_name(picture.name)}.{form}")
                write_file(paths[-1], content)
    return paths


def write_file(path: Path, content: bytes) -> None:
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, content)
