"""Classes and functions from a script or a notebook. Other processes can get them only as pickles."""

import base64
import functools
import zlib
from types import ModuleType
from typing import Any

import cloudpickle

from rlrun.core.errors import UsageError
from rlrun.system.user_code import import_user_module

MAIN = "__main__"
_MOST_LETTERS = 500_000  # a config file must stay within its limit


def pickled(value: Any, name: str) -> str:
    try:
        text = base64.b64encode(zlib.compress(cloudpickle.dumps(value))).decode()
    except Exception as error:
        raise UsageError(
            f"{name} cannot be pickled for rlrun's workers ({error}). Move it into a .py file."
        ) from error
    if len(text) > _MOST_LETTERS:
        raise UsageError(
            f"{name} holds too much data to be stored with the run. Have it load that from a file."
        )
    return text


def module_named(source: str, named_by: str, pickles: dict[str, str]) -> Any:
    """As `import_user_module`, where `pickles` may stand in for `__main__`."""
    if source != MAIN or not pickles:
        return import_user_module(source, named_by)
    module = ModuleType(MAIN)
    try:
        vars(module).update({name: _unpickled(text) for name, text in pickles.items()})
    except Exception as error:
        raise UsageError(
            f"{named_by} was pickled by a script or a notebook, "
            f"and needs its Python version and modules: {error}"
        ) from error
    return module


@functools.cache
def _unpickled(text: str) -> Any:
    return cloudpickle.loads(zlib.decompress(base64.b64decode(text)))
