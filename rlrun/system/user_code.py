"""Imports what a user names: a module, which may lie in the current folder, or a .py file."""

import contextlib
import functools
import hashlib
import importlib
import importlib.util
import os
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from rlrun.core.errors import RlrunError, UsageError, nearest_match
from rlrun.system.surroundings import Surroundings

INSTALLED = ("site-packages", "dist-packages")
_PYTHON_AND_RLRUN = Path(sysconfig.get_path("stdlib")).resolve(), Path(__file__).resolve().parents[1]
_folders_of_modules: dict[str, Path] = {}  # where each changed into as it was imported


def is_users_own(path: Path) -> bool:
    """Not part of Python, of rlrun or of an installed package."""
    return not set(path.parts) & set(INSTALLED) and not any(map(path.is_relative_to, _PYTHON_AND_RLRUN))


@functools.cache  # thousands of modules are loaded
def own_file(name: str | None) -> Path | None:
    """The path of a module's `__file__`, if that is the user's own."""
    if not name or any(each in name for each in INSTALLED):
        return None
    return path if is_users_own(path := Path(name).resolve()) else None


def is_file_name(source: str) -> bool:
    return source.lower().endswith(".py")


def split_reference(reference: str) -> tuple[str, str]:
    """The module or file and the name, from `module:Name`, `file.py:Name`, `file.py` or `Name`."""
    source, _, name = (reference, "", "") if is_file_name(reference) else reference.rpartition(":")
    return source, name


def with_absolute_path(reference: str) -> str:
    """So that a run finds its file from any folder."""
    source, name = split_reference(reference)
    if not is_file_name(source):
        return reference
    with contextlib.suppress(RuntimeError):  # ~name, where there is no such user
        source = str(Path(source).expanduser())
    return str(Path(source).resolve()) + f":{name}" * bool(name)


def import_user_module(source: str, named_by: str) -> Any:
    """It leaves no bytecode beside the user's files, and the current folder as it is."""
    with (surroundings := Surroundings()):
        module = _import(source, named_by)
    if surroundings.folder:
        _folders_of_modules[source] = surroundings.folder
    return module


def enter_folder_of(source: str) -> None:
    """Before an env is made from a module: go where its import went, since its paths may start there."""
    if source in _folders_of_modules:
        os.chdir(_folders_of_modules[source])


def _import(source: str, named_by: str) -> Any:
    if not is_file_name(source) and not all(word and "/" not in word for word in source.split(".")):
        raise UsageError(
            f"{named_by} does not name a module, such as my_module, or a file, such as my_env.py."
        )
    if not is_file_name(source):
        with _importing_from(Path.cwd(), named_by):
            return importlib.import_module(source)
    path = Path(source).resolve()
    # A file in a package is imported as part of it.
    root = next(folder for folder in path.parents if not (folder / "__init__.py").is_file())
    with _importing_from(root, named_by), _importing_from(path.parent, named_by):
        return _import_file(path, root, named_by)


def attribute_of(module: ModuleType, name: str, named_by: str) -> Any:
    if not callable(found := getattr(module, name, None)):
        offered = [each for each, value in vars(module).items() if callable(value)]
        raise UsageError(
            f"{named_by}: {module.__name__} has no class or function {name}.{nearest_match(name, offered)}"
        )
    return found


def find_module(name: str) -> ModuleSpec | None:
    """Where `import_user_module` would find the top-level package of `name`. Nothing is imported."""
    top = name.partition(".")[0]
    try:
        return importlib.util.find_spec(top) or PathFinder.find_spec(top, [str(Path.cwd())])
    except (ValueError, ImportError):
        return None


@contextlib.contextmanager
def _importing_from(folder: Path, named_by: str) -> Iterator[None]:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    writes_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    except RlrunError:
        raise
    except ModuleNotFoundError as error:
        if error.name == "gym":
            raise UsageError(
                f"{named_by} imports the old gym package. Write `import gymnasium as gym`, "
                "and follow its interface."
            ) from error
        raise UsageError(
            f"{named_by} needs the module {error.name}, which is neither installed nor in the current folder."
        ) from error
    except (Exception, SystemExit) as error:
        raise RlrunError(f"{named_by} could not be imported:\n{traceback.format_exc().rstrip()}") from error
    finally:
        sys.dont_write_bytecode = writes_bytecode


def _import_file(path: Path, root: Path, named_by: str) -> ModuleType:
    if not path.is_file():
        neighbours = [each.name for each in path.parent.glob("*.py")]
        hint = (
            nearest_match(path.name, neighbours)
            or f" If it has moved, give {named_by.partition('=')[0]} anew."
        )
        raise UsageError(f"{named_by}: there is no file {path}.{hint}")
    # Under its own name if that is free, so that a file beside it imports the same module.
    top, *inner = (relative := path.relative_to(root)).with_suffix("").parts
    found = find_module(top) if all(map(str.isidentifier, (top, *inner))) and path.suffix == ".py" else None
    if found and found.origin and Path(found.origin).resolve().is_relative_to(root / relative.parts[0]):
        return importlib.import_module(".".join([top, *inner]).removesuffix(".__init__"))
    name = f"user_file_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path, loader=SourceFileLoader(name, str(path)))
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
