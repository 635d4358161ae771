"""`--label OLD=NEW`: the names that a reader sees, in place of settings."""

from collections.abc import Iterable

from rlrun.core.errors import UsageError, nearest_match


class Labels:
    """OLD is a whole name, one `key=value` in a name, or that value alone."""

    def __init__(self, typed: Iterable[str], names: Iterable[str]) -> None:
        names = list(dict.fromkeys(names))
        words = [word for name in names for word in name.split() if "=" in word]
        known = {*names, *words, *map(_value_of, words)}
        self._new: dict[str, str] = {}
        for label in typed:
            # Both sides may hold a = of their own, so OLD is the longest beginning that is known.
            places = [place for place, sign in enumerate(label) if sign == "=" and label[:place] in known]
            if not places or not label[places[-1] + 1 :].strip():
                hint = nearest_match(label.rpartition("=")[0], known)
                raise UsageError(
                    f"--label {label} is not OLD=NEW with a name from this report.{hint}\n"
                    f"Names: {', '.join(names)}."
                )
            self._new[label[: places[-1]]] = label[places[-1] + 1 :]

    def has(self, name: str) -> bool:
        return name in self._new

    def of(self, name: str) -> str:
        if self.has(name):
            return self._new[name]
        return " ".join(
            self._new.get(word) or self._new.get(_value_of(word), word) for word in name.split(" ")
        )


def _value_of(word: str) -> str:
    return word.partition("=")[2]
