"""`--label OLD=NEW`: the names that a reader sees, in place of settings."""

import re
from collections.abc import Iterable

from rlrun.core.errors import UsageError, nearest_match

_NUMBER = re.compile(r"(?<![^= ])-?\d+\.?\d*(e-?\d+)?(?![^ ])")


class Labels:
    """OLD is a whole name, one `key=value` in a name, or that value alone."""

    def __init__(self, typed: Iterable[str], names: Iterable[str]) -> None:
        names = list(dict.fromkeys(names))
        words = [word for name in names for word in name.split() if "=" in word]
        known = {_by_value(each): each for each in (*names, *words, *map(_value_of, words))}
        self._new: dict[str, str] = {}
        for label in typed:
            # Both sides may hold a = of their own, so OLD is the longest beginning that is known.
            places = [
                place for place, sign in enumerate(label) if sign == "=" and _by_value(label[:place]) in known
            ]
            if not places:
                hint = nearest_match(
                    label.rpartition("=")[0], [each for each in known.values() if not _NUMBER.search(each)]
                )
                raise UsageError(
                    f"--label {label} is not OLD=NEW with a name from this report.{hint}\n"
                    f"Names: {', '.join(names)}."
                )
            old, new = _by_value(label[: places[-1]]), label[places[-1] + 1 :]
            if not new.strip() or self._new.setdefault(old, new) != new:
                raise UsageError(f"--label must give {known[old]} one new name.")

    def has(self, name: str) -> bool:
        return _by_value(name) in self._new

    def of(self, name: str) -> str:
        def new(old: str) -> str | None:
            return self._new.get(_by_value(old))

        return new(name) or " ".join(new(word) or new(_value_of(word)) or word for word in name.split(" "))


def _value_of(word: str) -> str:
    return word.partition("=")[2]


def _by_value(name: str) -> str:
    """So that 3e-4, as it was typed, finds 0.0003."""
    return _NUMBER.sub(lambda number: repr(float(number[0])), name)
