"""Reads a typed value whose key declares no type: a constructor's argument, or a list of wrappers."""

import contextlib
import re
from typing import Any

from rlrun.config.parsing.limits import MAX_DEPTH, too_deep
from rlrun.config.parsing.literals import TUPLE, python_literal
from rlrun.config.parsing.unquoted import YES_OR_NO, from_yaml
from rlrun.core.errors import UsageError
from rlrun.system.secrets import REFERENCE

_ARGUMENTS = "env.kwargs", "env.reset_options", "env.wrappers", "network.encoder_kwargs", "agent.kwargs"
_QUOTED = r""""[^"]*"|'[^']*'"""


def is_free_form(key: str) -> bool:
    return key == "eval.env" or key.removeprefix("eval.").startswith(_ARGUMENTS)


def free_value(key: str, text: str) -> Any:
    """As Python would read it, or else as Hydra's grammar does, where words need no quotes."""
    if key.endswith("env.wrappers") and not text.lstrip().startswith("["):
        text = f"[{text}]"
    if _nesting(text) > MAX_DEPTH:
        raise too_deep(key)
    if text.lower() in YES_OR_NO:  # its parameter decides what it is
        return from_yaml(text)
    if REFERENCE.fullmatch(text):
        return text
    bracketed = text.lstrip().startswith(("(", "[", "{"))
    if bracketed or text == "None":
        with contextlib.suppress(ValueError):
            return python_literal(text)
        text = re.sub(rf"(?i){_QUOTED}|(:\s*)({'|'.join(YES_OR_NO)})(?=\s*[,}}])", _with_a_marked_word, text)
    for spelling in (text, _in_hydras_grammar(text)) if bracketed else (text,):
        with contextlib.suppress(ValueError):
            return _as_hydra_reads(spelling)
    if bracketed:
        raise UsageError(
            f"{key}={text} is not a list, a tuple or a dict that can be read. For text, quote it twice: "
            f"\"{key}='{text}'\"."
        )
    return text


def _with_a_marked_word(found: re.Match[str]) -> str:
    return f"{found[1]}'{from_yaml(found[2])}'" if found[2] else found[0]


def _nesting(text: str) -> int:
    deepest = depth = 0
    for bracket in re.findall(r"[][(){}]", re.sub(_QUOTED, "", text)):
        depth += 1 if bracket in "([{" else -1
        deepest = max(deepest, depth)
    return deepest


def _in_hydras_grammar(text: str) -> str:
    """It has no tuples, no None and no quoted keys."""
    spellings = {"(": f"{{{TUPLE}:[", ")": "]}", "None": "null"}

    def respelled(found: re.Match[str]) -> str:
        token = found[0]
        return token.strip(" :'\"") + ":" if token.endswith(":") else spellings.get(token.lstrip(", "), token)

    return re.sub(rf"(?:{_QUOTED})(?:\s*:)?|\(|(?:,\s*)?\)|\bNone\b", respelled, text)


def _as_hydra_reads(text: str) -> Any:
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    try:
        (override,) = OverridesParser.create().parse_overrides([f"key={text}"])
    except HydraException as error:
        raise ValueError(text) from error
    if override.is_sweep_override():
        raise ValueError(text)
    return override.value()
