"""The code that a run is trained with: the user's own files, their git commit, and the env's packages."""

import contextlib
import itertools
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any

from rlrun.config.named_code import file_hash, named_sources, places_of
from rlrun.config.schema import Config
from rlrun.config.structuring import to_tree
from rlrun.system.pickled import MAIN
from rlrun.system.secrets import marks_of_variables
from rlrun.system.user_code import is_file_name, is_users_own, own_file

Code = dict[str, Any]  # as docs/runs.md describes it

_GIT_SECONDS = 10


def code_of(config: Config, scored: Config | None = None) -> Code:
    """The env must have been described, which has imported what it needs. So must that of `scored`."""
    sources = [*named_sources(to_tree(config)), *config.env.modules()]
    places = {source: places_of(source) for source in sources if source not in ("", MAIN)}
    own = [place for found in places.values() for place in found if is_users_own(place)]
    roots = list(dict.fromkeys(place if place.is_dir() else place.parent for place in own))
    files = _loaded_from(roots)
    for path in dict.fromkeys(path for each in (config, scored or config) for path in each.env.data_files()):
        if is_users_own(path):
            files[str(path) if files.get(path.name, path) != path else path.name] = path
    installed = {
        source.partition(".")[0] for source, found in places.items() if found and not is_file_name(source)
    }
    return {
        "files": {
            name: {"path": str(path), "sha256": file_hash(path)} for name, path in sorted(files.items())
        }
        | {
            name: {"path": name, "sha256": mark} for name, mark in marks_of_variables(to_tree(config)).items()
        },
        # Only where code runs anyway: a repository's own settings can make git run programs.
        "git": {str(root): state for root in roots if (state := _git_state(root))},
        "packages": {top: version for top in sorted(installed - {"rlrun"}) if (version := _version_of(top))},
    }


def changes_since(before: Code, now: Code) -> str | None:
    """A sentence that names what has changed."""
    try:
        changes = _changed_files(before, now)
        if changes:
            old, new = ([_commit(state) for state in code["git"].values()] for code in (before, now))
            if old and new and old != new:
                changes.append(f"git was at {', '.join(old)}, is at {', '.join(new)}")
        changes += [
            f"{name} was {version}, is {now['packages'][name]}"
            for name, version in before["packages"].items()
            if now["packages"].get(name, version) != version
        ]
    except (LookupError, TypeError, AttributeError):  # formats 1 and 2 record none
        return None
    return f"The code is not what the run was trained with: {'; '.join(changes)}." if changes else None


def hashes_of(code: Code) -> dict[str, str]:
    return {name: str(file["sha256"]) for name, file in code.get("files", {}).items()}


def _changed_files(before: Code, now: Code) -> list[str]:
    # By its path where that is the same, since two data files may have one name.
    by_path = {file["path"]: file for file in before["files"].values()}
    pairs = (
        (file, by_path.get(file["path"]) or before["files"].get(name)) for name, file in now["files"].items()
    )
    return [f"{new['path']} has changed" for new, old in pairs if old and new["sha256"] != old["sha256"]]


def _loaded_from(roots: list[Path]) -> dict[str, Path]:
    """The named modules, and those that they import from beside them. By a path that survives a move."""
    names = (
        vars(module).get("__file__")
        for name, module in sys.modules.copy().items()
        if name != MAIN and isinstance(module, ModuleType)
    )
    paths = [path for name in names if isinstance(name, str) and (path := own_file(name))] if roots else []
    files: dict[str, Path] = {}
    for root, path in itertools.product(roots, paths):
        if path.is_relative_to(root) and path.is_file() and path not in files.values():
            name = str(path.relative_to(root.parent if (root / "__init__.py").exists() else root))
            files[str(path) if name in files else name] = path
    return files


def _git_state(folder: Path) -> dict[str, Any] | None:
    def git(*words: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(folder), *words]
        return subprocess.run(
            command, capture_output=True, text=True, check=True, timeout=_GIT_SECONDS
        ).stdout

    with contextlib.suppress(OSError, subprocess.SubprocessError):
        # Run folders are untracked too, so of untracked files only sources count.
        changed = git("status", "--porcelain", "--untracked-files=no") or git(
            "ls-files", "--others", "--exclude-standard", "*.py"
        )
        return {"commit": git("rev-parse", "HEAD").strip(), "dirty": bool(changed)}
    return None


def _commit(state: dict[str, Any]) -> str:
    return state["commit"][:7] + " with uncommitted changes" * state["dirty"]


def _version_of(module: str) -> str | None:
    with contextlib.suppress(metadata.PackageNotFoundError):
        return metadata.version(module)
    # The module's name is not its distribution's. Finding that reads every installed package's files.
    if any(map(is_users_own, places_of(module))):
        return None
    return next(map(metadata.version, metadata.packages_distributions().get(module, ())), None)
