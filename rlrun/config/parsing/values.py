"""Reads one config value, as people type it, into the type that its field declares."""

import math
import re
from decimal import Decimal, InvalidOperation
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from rlrun.config.parsing.options import Bounds
from rlrun.config.parsing.unquoted import Ambiguous, as_written, interpreted
from rlrun.core.errors import UsageError, nearest_match

_SUFFIXES = {"k": 10**3, "m": 10**6, "b": 10**9, "g": 10**9}
_BOOLEANS = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}
_NULLS = ("null", "none")
_LARGEST_INT = 2**63 - 1


class _Refused(Exception):
    def __init__(self, hint: str = "") -> None:
        self.hint = hint


def read_value(kind: Any, value: Any, key: str) -> Any:
    try:
        return _read(kind, value)
    except Ambiguous as readings:
        for name, item in value.items() if isinstance(value, dict) else ():
            read_value(Any, item, f"{key}.{name}")  # so that the innermost key is named
        raise UsageError(f"{key} is ambiguous. {readings}") from None
    except _Refused as refusal:
        shown = "null" if value is None else as_written(value)
        raise UsageError(f"{key}={shown} is not allowed.{refusal.hint}\nAllowed: {describe(kind)}.") from None


def read_keywords(cls: type, keywords: dict[str, Any]) -> dict[str, Any]:
    """Keyword arguments for a config dataclass, checked as if they had been typed."""
    kinds = get_type_hints(cls, include_extras=True)
    return {name: read_value(kinds.get(name, Any), value, name) for name, value in keywords.items()}


def describe(kind: Any) -> str:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return " ".join(
            [describe(arguments[0]), *(str(each) for each in arguments[1:] if isinstance(each, Bounds))]
        )
    if origin in (Union, UnionType):
        return ", or ".join(map(describe, arguments))
    if origin is Literal:
        return ", ".join(map(str, arguments))
    if origin is list:
        return f"a list, each item {describe(arguments[0])}"
    names = {
        bool: "true or false",
        int: "a whole number",
        float: "a finite number",
        str: "text",
        Path: "a path",
    }
    return "null" if kind is NoneType else names.get(kind, "a mapping")


def _read(kind: Any, value: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return interpreted(value)
    if origin is Annotated:
        result = _read(arguments[0], value)
        if any(result not in bounds for bounds in arguments[1:] if isinstance(bounds, Bounds)):
            raise _Refused
        return result
    if origin in (Union, UnionType):
        return _read_union(arguments, value)
    if origin is list:
        return [_read(arguments[0], item) for item in _items(value)]
    if origin is dict and isinstance(value, dict):
        return {str(name): _read(arguments[1], item) for name, item in value.items()}
    if origin is dict or value is None or isinstance(value, dict | list):
        raise _Refused
    return _read_scalar(kind, _unquoted(as_written(value)))


def _read_union(kinds: tuple[Any, ...], value: Any) -> Any:
    if NoneType in kinds and (value is None or as_written(value).strip().lower() in _NULLS):
        return None
    *firsts, last = (kind for kind in kinds if kind is not NoneType)
    for kind in firsts:
        try:
            return _read(kind, value)
        except _Refused:
            continue
    return _read(last, value)


def _read_scalar(kind: Any, text: str) -> Any:
    word = text.strip().lower()
    if get_origin(kind) is Literal:
        choices = {str(choice).lower(): choice for choice in get_args(kind)}
        if word not in choices:
            raise _Refused(nearest_match(word, choices))
        return choices[word]
    if kind is bool and word in _BOOLEANS:
        return _BOOLEANS[word]
    if kind in (int, float):
        return _number(word, whole=kind is int)
    if kind is Path and word:
        try:
            return Path(text).expanduser().absolute()
        except RuntimeError:  # ~name, where there is no such user
            return Path(text).absolute()
    if kind is str:
        return text
    raise _Refused


def _number(word: str, whole: bool) -> int | float:
    if "," in word:
        raise _Refused(
            " This key takes one value, unless `rlrun train -m` sweeps it. "
            "Write thousands as 100_000 or 100k, and decimals as 0.5."
        )
    # On a fraction, "m" could as well mean a thousandth.
    factor = _SUFFIXES.get(word[-1:], 1) if whole else 1
    try:
        number = Decimal(word[:-1] if factor > 1 else word) * factor
    except (InvalidOperation, ArithmeticError):
        raise _Refused from None
    if not number.is_finite() or not math.isfinite(number):
        raise _Refused
    if not whole:
        return float(number) + 0.0  # -0.0 would name a metric of its own
    if number != number.to_integral_value() or abs(number) > _LARGEST_INT:
        raise _Refused
    return int(number)


def _items(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    if isinstance(value, dict) or value is None:
        raise _Refused
    inner = re.sub(r"^\[(.*)\]$", r"\1", _unquoted(as_written(value)).strip())
    return [item.strip() for item in inner.split(",") if item.strip()]


def _unquoted(text: str) -> str:
    """Hydra's users are used to quoting a value a second time, inside the shell's quotes."""
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" and text[0] not in text[1:-1]
    return text[1:-1] if quoted else text
