"""The code that a config names, found without importing any of it."""

import functools
import hashlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rlrun.config.dicts import Tree, with_values
from rlrun.config.evaluated import evaluated_env, own_env_keys
from rlrun.config.parts import TARGET, is_built_in, targets_in
from rlrun.config.structuring import read_env
from rlrun.envs.gym.wrapping import NamedWrapper
from rlrun.system.pickled import MAIN
from rlrun.system.secrets import references_in
from rlrun.system.user_code import INSTALLED, find_module, is_file_name, split_reference

_LARGE_FILE = 10_000_000


def foreign_code_in(tree: Tree) -> str | None:
    """The first key that names code from outside rlrun and its dependencies."""
    for group, target in targets_in(tree).items():
        if not is_built_in(group, target):
            return f"{group}.{TARGET}={target}"
    if encoder := encoder_in(tree):
        return f"network.encoder={encoder}"
    if script := script_in(tree):
        return f"agent={script}"
    if references := references_in([tree.get("env"), own_env_keys(tree)]):
        return f"the environment variable {references[0][1]}"
    if (named := read_env(tree).foreign_code()) or not own_env_keys(tree):
        return named
    return (named := evaluated_env(tree).foreign_code()) and f"{named}, under eval"


def script_in(tree: Tree) -> Any:
    return agent.get("script") if isinstance(agent := tree.get("agent"), dict) else None


def encoder_in(tree: Tree) -> Any:
    return network.get("encoder") if isinstance(network := tree.get("network"), dict) else None


def named_sources(tree: Tree) -> list[str]:
    """The modules and .py files of its parts, its encoder, its script, its envs and their wrappers."""
    targets, own = targets_in(tree), with_values({}, own_env_keys(tree))
    sources = [
        str(each).rpartition(".")[0] for group, each in targets.items() if not is_built_in(group, each)
    ]
    sources += [split_reference(str(each or ""))[0] for each in (encoder_in(tree), script_in(tree))]
    for env in (each for each in (tree.get("env"), own.get("env")) if isinstance(each, dict)):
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
        facts = path.stat()
        return (
            _hash_of(path, facts.st_size, facts.st_mtime_ns)
            if facts.st_size > _LARGE_FILE
            else _hash_of.__wrapped__(path)
        )
    except OSError:
        return None


@functools.cache  # a dataset is hashed for each evaluation
def _hash_of(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
