"""Words that a YAML file has without quotes, kept as written until their key's type is known.

YAML would read `010` as 8, `1.10` as 1.1 and `no` as false. Hydra passes on nothing but plain strings, so
such a word travels between two private-use characters.
"""

import contextlib
import re
from typing import Any

from rlrun.config.parsing.literals import python_literal

_OPEN, _CLOSE = "\ue000", "\ue001"
YES_OR_NO = {"yes": True, "on": True, "no": False, "off": False}
_CONSTANTS = {"true": True, "false": False, "none": None}
_NUMBER = re.compile(r"[-+]?(\.(inf|nan)|0[xob][\da-f_]+|(\d[\d_]*\.?[\d_]*|\.\d[\d_]*)(e[-+]?\d+)?)", re.I)


class Ambiguous(ValueError):
    """Its message offers the readings."""


def from_yaml(text: str) -> Any:
    """A number that loses nothing by being one, text that can be nothing else, or else the marked word."""
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            if str(number := kind(text)) == text and _NUMBER.fullmatch(text):
                return number
    return f"{_OPEN}{text}{_CLOSE}" if could_be_a_value(text) and text != "none" else text


def could_be_a_value(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text)) or text.lower() in YES_OR_NO | _CONSTANTS or text.startswith("(")


def as_written(value: Any) -> str:
    return re.sub(f"[{_OPEN}{_CLOSE}]", "", str(value))


def interpreted(value: Any) -> Any:
    """For a key that declares no type. Raises `Ambiguous`."""
    if isinstance(value, dict):
        return {key: interpreted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [interpreted(item) for item in value]
    if not isinstance(value, str):
        return value
    text = as_written(value)
    return _meaning(text) if value == f"{_OPEN}{text}{_CLOSE}" else text


def _meaning(text: str) -> Any:
    word = text.lower()
    if word in _CONSTANTS:
        return _CONSTANTS[word]
    if word in YES_OR_NO:
        raise Ambiguous(f"Write {str(YES_OR_NO[word]).lower()}, or '{text}' in quotes for the text.")
    if re.fullmatch(r"[-+]?0[\d_]+", word):
        raise Ambiguous(f"Write {int(word)} for the number, or '{text}' in quotes for the text.")
    if word.endswith((".inf", ".nan")):
        return float(word.replace(".", ""))
    if text.count("(") != text.count(")"):  # YAML has cut it at a comma
        raise Ambiguous("Within [ ] or { }, write a tuple as [7, 7]. Put text in quotes.")
    try:
        return python_literal(text)
    except ValueError:
        return text
