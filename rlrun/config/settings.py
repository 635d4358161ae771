"""The keys of a config that bear on a run's score."""

import hashlib
import json
from typing import Any

from rlrun.config.dicts import Tree, flattened
from rlrun.config.parsing.literals import TUPLE, is_tuple
from rlrun.config.parsing.options import Role
from rlrun.config.parts import TARGET
from rlrun.config.roles import is_among, keys_with
from rlrun.system.secrets import without_secrets

_WITHOUT_BEARING = keys_with(Role.NO_BEARING)


def settings_of(tree: Tree) -> dict[str, Any]:
    """By dotted key. A part goes by its group's name, as in `runner`, and pickled code by its hash.

    Secrets are hidden.
    """
    return {
        key.removesuffix(f".{TARGET}"): _short_hash(value) if ".pickled." in key else value
        for key, value in flattened(without_secrets(tree)).items()
        if not is_among(key, _WITHOUT_BEARING)
    }


def _short_hash(value: Any) -> str:
    return hashlib.sha256(str(value).encode()).hexdigest()[:8]


def _as_tuples(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_as_tuples, value)]
    return tuple(_as_tuples(value[TUPLE])) if is_tuple(value) else value


def as_typed(value: Any) -> str:
    """A value as it would stand after the = on a command line."""
    if is_tuple(value):
        return repr(_as_tuples(value)).replace(" ", "")
    if isinstance(value, list):
        return ",".join(map(as_typed, value)) or "[]"
    return value if isinstance(value, str) else json.dumps(value, default=str)
