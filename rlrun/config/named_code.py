"""The code that a config names, found without importing any of it."""

import hashlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rlrun.config.dicts import Tree
from rlrun.config.parts import TARGET, is_built_in, targets_in
from rlrun.config.structuring import read_env
from rlrun.core.pickled import MAIN
from rlrun.core.user_code import INSTALLED, find_module, is_file_name, split_reference
from rlrun.envs.wrapping import NamedWrapper


def foreign_code_in(tree: Tree) -> str | None:
    """The first key that names code from outside rlrun and its dependencies."""
    for group, target in targets_in(tree).items():
        if not is_built_in(group, target):
            return f"{group}.{TARGET}={target}"
    if encoder := encoder_in(tree):
        return f"network.encoder={encoder}"
    return read_env(tree).foreign_code()


def encoder_in(tree: Tree) -> Any:
    return network.get("encoder") if isinstance(network := tree.get("network"), dict) else None


def named_sources(tree: Tree) -> list[str]:
    """The modules and .py files of its parts, its encoder, its env and the env's wrappers."""
    targets, env = targets_in(tree), tree.get("env")
    sources = [
        str(each).rpartition(".")[0] for group, each in targets.items() if not is_built_in(group, each)
    ]
    sources.append(split_reference(str(encoder_in(tree) or ""))[0])
    if isinstance(env, dict):
        source, name = split_reference(str(env.get("id", "")))
        sources.append(source or (name if targets["env"] == "pettingzoo" and "/" not in name else ""))
        if isinstance(wrappers := env.get("wrappers"), list):
            sources += [NamedWrapper.read(entry).reference[0] for entry in wrappers]
    return [source for source in dict.fromkeys(sources) if source not in ("", MAIN)]


def places_of(source: str) -> list[Path]:
    """The file, or the folders of the top-level package, that importing it would read."""
    if is_file_name(source):
        path = Path(source).resolve()
        packages = list(itertools.takewhile(lambda folder: (folder / "__init__.py").is_file(), path.parents))
        return packages[-1:] or [path]
    if not (spec := find_module(source)):
        return []
    return [Path(each).resolve() for each in spec.submodule_search_locations or [spec.origin or source]]


def files_under(place: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    if place.is_file():
        yield place
    for folder, names, files in os.walk(place):
        names[:] = sorted(name for name in names if not name.startswith(".") and name not in INSTALLED)
        yield from (Path(folder, name) for name in sorted(files) if name.lower().endswith(suffixes))


def file_hash(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
