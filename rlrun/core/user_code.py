import importlib
import sys
from pathlib import Path
from typing import Any

from rlrun.core.errors import UsageError


def import_user_module(name: str, named_by: str) -> Any:
    """Import a module that may lie in the current folder, and leave no bytecode there."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    writes_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise UsageError(
            f"{named_by} needs the module {error.name}, which is neither installed nor in the current folder."
        ) from error
    finally:
        sys.dont_write_bytecode = writes_bytecode
