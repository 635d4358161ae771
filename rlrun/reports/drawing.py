"""What a report's figures share: their style, each method's colour, and how they are saved."""

import io
import textwrap
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure

from rlrun.reports.study import Study
from rlrun.reports.tables import csv_text

WIDTH = 10.0  # inches
STYLE: Any = {
    "text.parse_math": False,  # names come from users
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "legend.frameon": False,
    "pdf.fonttype": 42,
}
_PIXELS = 1300
_COLOURS = 10
_DASHES = "-", "--", ":", "-."


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    files: dict[str, bytes]  # by format


class Palette:
    """A method looks the same in every figure. Past ten of them, colours come again with other dashes."""

    def __init__(self, study: Study) -> None:
        names = [group.method for contest in study.contests for group in contest.drawn]
        names += [each.name for each in (*study.overall, *(study.atari.methods if study.atari else ()))]
        self._places = {name: place for place, name in enumerate(dict.fromkeys(names))}

    def colour(self, method: str) -> str:
        return f"C{self._places[method] % _COLOURS}"

    def dashes(self, method: str) -> str:
        return _DASHES[self._places[method] // _COLOURS % len(_DASHES)]


def picture(
    name: str, caption: str, figure: Figure, numbers: Iterable[Iterable[Any]] | None = None
) -> Picture:
    """`numbers` are a curve's, under their header."""
    files = {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for form in ("png", "pdf"):
            figure.savefig(buffer := io.BytesIO(), format=form, dpi=_PIXELS / figure.get_figwidth())
            files[form] = buffer.getvalue()
            figure.set_layout_engine("none")  # laying out takes longer than drawing
    if numbers:
        files["csv"] = csv_text(numbers).encode(errors="replace")
    return Picture(name, caption, files)


def wrapped(name: str, width: int = 40) -> str:
    return textwrap.fill(name, width, max_lines=4, placeholder=" ...")


def add_legend(figure: Figure, lines: dict[str, Any], letters_across: int = 110) -> None:
    names = [wrapped(name, letters_across // 2 + 5) for name in lines]
    columns = min(max(letters_across // (8 + max(map(len, names))), 2), len(names))
    figure.legend(lines.values(), names, loc="outside lower center", ncols=columns, fontsize=9)
