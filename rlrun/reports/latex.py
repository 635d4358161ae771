"""A study's scores as one booktabs table."""

import unicodedata
from collections.abc import Sequence

from rlrun.reports.atari import PUBLISHED, Method
from rlrun.reports.published import published_scores
from rlrun.reports.study import CAPPED, Contest, Overall, Study
from rlrun.stats.wording import counted, number, span

MARK = "% From rlrun report. It needs \\usepackage{booktabs}."
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma sigma "
    "tau upsilon phi chi psi omega"
)
_SPECIAL = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{chr(0x3B1 + place): f"$\\{name}$" for place, name in enumerate(_GREEK.split()) if name != "o"},
    **{sign: f"${sign}$" for sign in "<>|"},
    # After a row's end, these two would be read as its options.
    **{sign: f"{{{sign}}}" for sign in "[*"},
    "\\": "\\textbackslash{}",
    "~": "\\textasciitilde{}",
    "^": "\\textasciicircum{}",
    '"': "''",
    "−": "$-$",
    "–": "--",
    "×": "$\\times$",
    "±": "$\\pm$",
}
_ACCENTS = "\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327"
_MOST_COLUMNS = 4  # of envs, beyond which they become the rows

Cell = tuple[str, str]  # a line, and a smaller one under it


def escaped(text: str) -> str:
    """For plain pdfLaTeX. A letter that it has no glyph for is spelled as its code point."""

    def of(sign: str) -> str:
        base, *marks = list(unicodedata.normalize("NFD", sign))
        has_glyph = sign in "ßøØæÆœŒłŁ" or (base.isascii() and all(each in _ACCENTS for each in marks))
        return _SPECIAL.get(sign) or (sign if has_glyph and sign.isprintable() else f"U+{ord(sign):04X}")

    return "".join(map(of, " ".join(unicodedata.normalize("NFC", text).split())))


def as_latex(study: Study) -> str:
    """Each env's best IQM is bold, unless published scores of another protocol stand beside it."""
    scores = {}
    for contest in study.contests:
        scores[_heading(contest)] = _cells(study, contest)
        if gaps := _differences(contest):
            assert contest.baseline
            # Short, so that the table fits a page. With several tasks it must say which one it is of.
            task = f"{contest.title}, " * (len(study.contests) > 1)
            scores["Difference", escaped(f"{task}mean less {contest.baseline.method}")] = gaps
    methods: Sequence[Method | Overall] = study.atari.methods if study.atari else study.overall_to_show
    if methods:
        heading = "Human-normalised" if study.atari else "Normalised"
        scores[heading, ""] = {each.name: _cell(each.iqm, each.ci95) for each in methods}
    names = list(dict.fromkeys(name for cells in scores.values() for name in cells))
    grid = [
        [("", ""), *(_name(name) for name in names)],
        *([heading, *(cells.get(name, ("--", "")) for name in names)] for heading, cells in scores.items()),
    ]
    if len(scores) <= max(_MOST_COLUMNS, len(names) - 1):
        grid = [list(column) for column in zip(*grid, strict=True)]
    header, *body = map(_row, grid)
    lines = [MARK, "\\begin{table}", "\\centering\\small\\setlength{\\belowcaptionskip}{6pt}"]
    lines += [f"\\caption{{{escaped(_caption(study))}}}"]
    lines += [f"\\begin{{tabular}}{{l{'c' * (len(grid[0]) - 1)}}}", "\\toprule", header, "\\midrule"]
    return "\n".join(
        [*lines, " \\addlinespace\n".join(body), "\\bottomrule", "\\end{tabular}", "\\end{table}", ""]
    )


def _name(method: str) -> Cell:
    return escaped(method.removesuffix(PUBLISHED)), "published" * method.endswith(PUBLISHED)


def _heading(contest: Contest) -> Cell:
    env, _, details = contest.title.partition(", ")
    metric = f"{escaped(contest.label)} $\\{'up' if contest.sign > 0 else 'down'}arrow$"
    return escaped(env), ", ".join(filter(None, [escaped(details.removeprefix("protocol ")), metric]))


def _cells(study: Study, contest: Contest) -> dict[str, Cell]:
    best, game = contest.best_first[0].iqm, contest.task.env
    methods = study.atari.methods if study.atari and game in study.atari.games else ()
    published = {
        each.name: _cell(published_scores()[game][each.short_name], None) for each in methods if each.credit
    }
    own = {
        each.method: _cell(each.iqm, each.ci95, each.iqm == best and not published) for each in contest.groups
    }
    return own | published


def _differences(contest: Contest) -> dict[str, Cell]:
    gaps = {each.method: contest.difference_of(each) for each in contest.groups if contest.baseline}
    return {name: _cell(gap.mean, gap.ci95) for name, gap in gaps.items() if gap}


def _cell(value: float, bounds: Sequence[float] | None, is_best: bool = False) -> Cell:
    def signed(each: float) -> str:
        return number(each).replace("-", "$-$")

    middle = f"\\textbf{{\\boldmath {signed(value)}}}" if is_best else signed(value)
    return middle, f"[{signed(bounds[0])}, {signed(bounds[1])}]" if bounds else ""


def _row(cells: list[Cell]) -> str:
    lines = [[above for above, _ in cells], [below and f"{{\\scriptsize {below}}}" for _, below in cells]]
    return "\n".join(" & ".join(line).strip() + " \\\\" for line in lines if any(line))


def _caption(study: Study) -> str:
    groups = [each for each in study.groups if not each.is_baseline] or study.groups
    seeds = span([len(each.runs) for each in groups])
    episodes = span([run.episodes for each in groups for run in each.evaluated])
    text = f"Interquartile means over {seeds} seed{'s' * (seeds != '1')}"
    text += ", with 95% intervals" * any(each.ci95 for each in groups)
    steps = span([each.step for each in groups])
    text += f". A seed's score is its mean over {episodes} episodes, after {steps} steps."
    text += " An untrained agent's interval is over episodes." * any(
        each.is_baseline for each in study.groups
    )
    text += " Differences are paired, over the same episodes." * any(map(_differences, study.contests))
    if count := sum(len(each.diverged) for each in groups):
        text += f" {counted(count, 'seed')} diverged, and count as no better than a random agent."
    text += f" Some {CAPPED}." * any(each.is_capped for each in study.contests)
    if study.atari:
        credits = [f"{each.short_name} ({each.credit})" for each in study.atari.methods if each.credit]
        text += " Human-normalised, 0 is random play and 1 a human."
        text += f" Published means: {', '.join(credits)}." * bool(credits)
        return " ".join([text, *study.atari.departures])
    scale = " Normalised, 0 is a random agent and 1 each env's best method."
    return text + scale * bool(study.overall_to_show)
