"""Values that have no declared type, such as an env's own arguments."""

import ast
import inspect
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from rlrun.system.secrets import filled_in

# YAML and JSON have no tuple, and an env that compares its position with `(7, 7)` needs a real one.
TUPLE = "_tuple_"


def is_tuple(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {TUPLE} and isinstance(value[TUPLE], list)


def python_literal(text: str) -> Any:
    """As a config holds it. Raises `ValueError` if the text is none."""
    try:
        return as_stored(ast.literal_eval(text.strip()))
    except (SyntaxError, TypeError, MemoryError, RecursionError) as error:
        raise ValueError(text) from error


def as_argument(value: Any) -> Any:
    """A config's value as the user's code gets it. Only here is a reference to the environment filled in."""
    if is_tuple(value):
        return tuple(map(as_argument, value[TUPLE]))
    if isinstance(value, dict):
        return {key: as_argument(item) for key, item in value.items()}
    if isinstance(value, str):
        return filled_in(value)
    return [as_argument(item) for item in value] if isinstance(value, list) else value


def parameters_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Of a class, also those that it hands on to its bases."""
    layers = [each.__init__ for each in function.__mro__[::-1]] if inspect.isclass(function) else [function]  # type: ignore[misc]
    return {name: each for layer in layers for name, each in inspect.signature(layer).parameters.items()}


def arguments_for(function: Callable[..., Any], values: dict[str, Any]) -> dict[str, Any]:
    """As `as_argument`. A config has only lists, so one becomes the array or the tuple that is declared."""
    arguments = as_argument(values)
    for name, parameter in parameters_of(function).items() if arguments else ():
        declared = f"{parameter.annotation} {type(parameter.default).__name__}".lower()
        if isinstance(arguments.get(name), list) and not re.search("list|sequence|iterable", declared):
            if "ndarray" in declared:
                arguments[name] = np.array(arguments[name])
            elif "tuple" in str(parameter.annotation).lower():
                arguments[name] = tuple(arguments[name])
    return arguments


def texts_in(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [
            text for item in (value.values() if isinstance(value, dict) else value) for text in texts_in(item)
        ]
    return [value] if isinstance(value, str) else []


def holds_text(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(holds_text, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, int | float | None)


def split_at_commas(text: str) -> list[str]:
    """Not at those within brackets or quotes."""
    pieces, depth = [""], 0
    for token in re.findall(r"""(?s)"[^"]*"|'[^']*'|\\.|.""", text):
        depth += (token in "([{") - (token in ")]}")
        if token == "," and not depth:
            pieces.append("")
        else:
            pieces[-1] += token
    return [piece.strip() for piece in pieces]


def as_stored(value: Any) -> Any:
    """The inverse of `as_argument`. Raises `ValueError` for what a config cannot hold."""
    if isinstance(value, tuple):
        return {TUPLE: [as_stored(item) for item in value]}
    if isinstance(value, dict) and all(isinstance(key, str | int | float) for key in value):
        return {key: as_stored(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_stored(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str | int | float | None):
        return value
    raise ValueError(value)
