"""Fills in `${…}` in a config that is being composed."""

import re
from collections.abc import Callable
from types import NoneType
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlrun.config.dicts import Tree
from rlrun.config.layers.free_values import is_free_form
from rlrun.config.parsing.limits import too_deep
from rlrun.config.parts import is_built_in, targets_in
from rlrun.core.errors import UsageError
from rlrun.system.secrets import filled_in

# A reference to the environment passes through OmegaConf between these, unless a resolver needs its value.
_OPEN, _CLOSE = "\ue002", "\ue003"
_OUTERMOST = re.compile(
    r"(?<!\\)\$\{(?!oc\.env:)[\w.]+:(?:[^{}]|\{[^{}]*\})*\}|(?<!\\)\$\{(oc\.env:[^{}]*)\}"
)


def escaped(value: Any) -> Any:
    """A saved config is plain data: a `${...}` in it must not call a resolver."""
    return _with_texts(value, lambda text, _: re.sub(r"(\\*)\$\{", r"\1\1\\${", text))


def interpolated(tree: Tree) -> Tree:
    """An argument of the user's code may be a secret, so there `${oc.env:…}` stays until the call."""
    own_parts = tuple(f"{key}." for key, target in targets_in(tree).items() if not is_built_in(key, target))

    def held_back(text: str, _: str) -> str:
        return _OUTERMOST.sub(lambda found: f"{_OPEN}{found[1]}{_CLOSE}" if found[1] else found[0], text)

    def let_through(text: str, key: str) -> str | None:
        if _OPEN not in text:
            return text
        text = text.replace(_OPEN, "${").replace(_CLOSE, "}")
        return text if is_free_form(key) or key.startswith(own_parts) else filled_in(text)

    try:
        if _is_plain(tree):  # OmegaConf would take long to find nothing to do
            return tree
        resolved = OmegaConf.to_container(OmegaConf.create(_with_texts(tree, held_back)), resolve=True)
    except RecursionError:
        raise too_deep("The config") from None
    except OmegaConfBaseException as error:
        raise UsageError(
            f"{error.full_key or 'A key'} cannot be filled in: {str(error).splitlines()[0]}"
        ) from error
    return {str(key): value for key, value in _with_texts(resolved, let_through).items()}


def _with_texts(value: Any, change: Callable[[str, str], Any], key: str = "") -> Any:
    """`change` takes each text and its dotted key."""
    if isinstance(value, dict):
        return {name: _with_texts(item, change, f"{key}.{name}".lstrip(".")) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_texts(item, change, key) for item in value]
    return change(value, key) if isinstance(value, str) else value


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_plain(item) for key, item in value.items())
    if isinstance(value, list):
        return all(map(_is_plain, value))
    return "${" not in value if type(value) is str else type(value) in (bool, int, float, NoneType)
