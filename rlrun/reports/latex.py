"""A study's scores as one booktabs table."""

import unicodedata
from collections.abc import Sequence

from rlrun.reports.published import published_scores
from rlrun.reports.study import Study
from rlrun.reports.wording import number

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
_MOST_COLUMNS = 3  # of envs, beyond which they become the rows


def escaped(text: str) -> str:
    """For plain pdfLaTeX. A letter that it has no glyph for is spelled as its code point."""

    def of(sign: str) -> str:
        base, *marks = list(unicodedata.normalize("NFD", sign))
        has_glyph = sign in "ßøØæÆœŒłŁ" or (base.isascii() and all(each in _ACCENTS for each in marks))
        return _SPECIAL.get(sign) or (sign if has_glyph and sign.isprintable() else f"U+{ord(sign):04X}")

    return "".join(map(of, " ".join(unicodedata.normalize("NFC", text).split())))


def as_latex(study: Study) -> str:
    """Each env's best IQM is bold."""
    scores: list[tuple[str, dict[str, str]]] = []
    for contest in study.contests:
        best, arrow = contest.best_first[0].iqm, "up" if contest.sign > 0 else "down"
        cells = {each.method: _cell(each.iqm, each.ci95, each.iqm == best) for each in contest.groups}
        scores.append((f"{escaped(contest.title)} ({escaped(contest.label)} $\\{arrow}arrow$)", cells))
    if study.atari:
        for contest, (_, cells) in zip(study.contests, scores, strict=True):
            if contest.task.env in study.atari.games:
                published = (each.name for each in study.atari.methods if each.credit)
                cells |= {name: _cell(published_scores()[contest.task.env][name], None) for name in published}
        scores.append(
            ("Human-normalised", {each.name: _cell(each.iqm, each.ci95) for each in study.atari.methods})
        )
    elif study.overall:
        scores.append(("Normalised", {each.name: _cell(each.iqm, each.ci95) for each in study.overall}))

    methods = list(dict.fromkeys(name for _, cells in scores for name in cells))
    rows = [
        ["", *map(escaped, methods)],
        *([title, *(cells.get(name, "--") for name in methods)] for title, cells in scores),
    ]
    if len(scores) <= max(_MOST_COLUMNS, len(methods) - 1):
        rows = [list(column) for column in zip(*rows, strict=True)]
    header, *body = (" & ".join(row).strip() + " \\\\" for row in rows)
    lines = [MARK, "\\begin{table}", "\\centering\\small", f"\\caption{{{escaped(_caption(study))}}}"]
    lines += [f"\\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}", "\\toprule", header, "\\midrule", *body]
    return "\n".join([*lines, "\\bottomrule", "\\end{tabular}", "\\end{table}", ""])


def _cell(value: float, bounds: Sequence[float] | None, is_best: bool = False) -> str:
    def signed(each: float) -> str:
        return number(each).replace("-", "$-$")

    middle = f"\\textbf{{\\boldmath {signed(value)}}}" if is_best else signed(value)
    return f"{middle} {{\\scriptsize [{signed(bounds[0])}, {signed(bounds[1])}]}}" if bounds else middle


def _caption(study: Study) -> str:
    def span(counts: list[int]) -> str:
        return " to ".join(f"{each:,}" for each in sorted({min(counts), max(counts)}))

    groups = study.groups
    seeds = span([len(each.runs) for each in groups])
    episodes = span([run.episodes for each in groups for run in each.runs])
    text = f"Interquartile means over {seeds} seed{'s' * (seeds != '1')}"
    text += ", with 95% bootstrap intervals" * any(each.ci95 for each in groups)
    steps = span([each.step for each in groups])
    text += f". A seed's score is its mean over {episodes} episodes, after {steps} steps."
    if study.atari:
        credits = [f"{each.name} ({each.credit})" for each in study.atari.methods if each.credit]
        text += " Human-normalised, 0 is random play and 1 a human."
        text += f" Published means: {', '.join(credits)}." * bool(credits)
        return " ".join([text, *(note for note in study.notes if "Atari-100k" in note)])
    return text + " Normalised, 0 is a random agent and 1 each env's best method." * bool(study.overall)
