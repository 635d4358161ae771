"""The one gate between a stored config and the code that it names.

What a user has made or trusted is remembered in their state folder, as one empty file for each fingerprint.
A fingerprint covers the run, the keys that name code with their arguments, and where that code lies. For
code that was only trusted, or that lies in the run's own folder, it covers the files' contents too.
"""

import contextlib
import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rlrun.config.dicts import Tree
from rlrun.config.evaluated import own_env_keys
from rlrun.config.named_code import (
    encoder_in,
    file_hash,
    files_under,
    foreign_code_in,
    named_sources,
    places_of,
    script_in,
)
from rlrun.config.parts import LEARNER, is_built_in, targets_in
from rlrun.core.errors import TrustError
from rlrun.runs.folder import RECORD, SWEEP_RECORD
from rlrun.runs.migrations.configs import READING_KEYS
from rlrun.runs.stored_config import StoredConfig
from rlrun.system.user_code import is_users_own

_CODE_SUFFIXES = (".py", ".so")
_CONFIG_SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class Request:
    """What opening something would run."""

    named: str  # for the message
    settings: Any  # the plain values that say what is run, and how
    places: list[Path]  # the files and folders that it comes from
    source: Path  # the run, sweep or checkpoint
    created: str | None = None
    missing: str | None = None  # a module that cannot be found


@dataclass
class Trust:
    """`granted` is --trust."""

    granted: bool = False
    _typed: list[Any] = field(default_factory=list)

    def open(self, stored: StoredConfig) -> Tree:
        """The tree, if it may be built. Raises `TrustError` before anything is imported."""
        if request := _request_for(stored):
            self.require(request)
        return stored.unchecked

    def require(self, request: Request) -> None:
        if self.granted:
            _remember(request, own=False)
        elif not (_trusts_everything() or request.settings in self._typed or _is_known(request)):
            missing = (
                f"{request.missing} cannot be found from the current folder.\n" if request.missing else ""
            )
            raise TrustError(
                f"{request.source} names code from outside rlrun ({request.named}), "
                f"and opening it would run that code.\n{missing}"
                "If you trust it, add --trust, set RLRUN_TRUST=1, or call rlrun.load(..., trust=True)."
            )

    def accept_typed(self, tree: Tree) -> None:
        """The command itself names this code, with these arguments. So a stored config may name it too."""
        self._typed.append(_settings_of(tree))


def remember(what: StoredConfig | Request, own: bool) -> None:
    """For what this command has written itself. With `own`, the user may go on editing the code.

    Otherwise it was written from something stored, which RLRUN_TRUST alone may have let through.
    """
    request = what if isinstance(what, Request) else _request_for(what)
    if request and (own or not _trusts_everything()):
        _remember(request, own)


def _trusts_everything() -> bool:
    return os.environ.get("RLRUN_TRUST") == "1"


def is_own(stored: StoredConfig) -> bool:
    request = _request_for(stored)
    return request is not None and _is_known(request, levels=(True,))


def would_ask(stored: StoredConfig) -> bool:
    request = _request_for(stored)
    return request is not None and not _is_known(request)


def _request_for(stored: StoredConfig) -> Request | None:
    tree = stored.unchecked
    if not (named := foreign_code_in(tree)):
        return None
    places = {source: places_of(source) for source in named_sources(tree)}
    files = [place for found in places.values() for place in found]
    env = tree["env"] if isinstance(tree.get("env"), dict) else {}
    scenarios = env.get("config_path"), own_env_keys(tree).get("env.config_path")
    files += [Path(str(each)).resolve() for each in scenarios if each]
    missing = next((source for source, found in places.items() if not any(map(Path.exists, found))), None)
    return Request(named, _settings_of(tree), files, stored.source, stored.created, missing)


def _settings_of(tree: Tree) -> Any:
    """The env's section, and each other that names code from outside rlrun."""
    groups = [
        group
        for group, target in targets_in(tree).items()
        if group == "env" or not is_built_in(group, target)
    ]
    groups += ["network"] * bool(encoder_in(tree)) + ["agent"] * bool(script_in(tree))
    sections = {group: tree["runner"]["policy"] if group == LEARNER else tree[group] for group in groups}
    if own := own_env_keys(tree):
        sections["eval.env"] = own
    # Keys with nothing in them come and go between versions, and name nothing.
    return {
        group: {
            key: value
            for key, value in section.items()
            if value not in (None, [], {}) and key not in READING_KEYS
        }
        for group, section in sections.items()
    }


def _remember(request: Request, own: bool) -> None:
    # Without a writable home, rlrun merely asks again.
    with contextlib.suppress(OSError, RuntimeError):
        _memory().mkdir(0o700, parents=True, exist_ok=True)
        (_memory() / _fingerprint(request, _origins(request)[0], own)).touch()


def _is_known(request: Request, levels: tuple[bool, ...] = (True, False)) -> bool:
    with contextlib.suppress(OSError, RuntimeError):
        names = (_fingerprint(request, origin, own) for own in levels for origin in _origins(request))
        return any((_memory() / name).exists() for name in names)
    return False


def _memory() -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME", ""))
    return (state if state.is_absolute() else Path.home() / ".local/state") / "rlrun/trusted"


def _folder_of(source: Path) -> Path:
    """The run or sweep that holds it. A checkpoint that lies alone has none, and stands for itself."""
    source = source.resolve()
    return source.parents[1] if source.is_file() and source.parent.name == "checkpoints" else source


def _origins(request: Request) -> list[str]:
    """When the run was made, and its sweep. Unlike a path, that survives a move."""
    folder, found = _folder_of(request.source), []
    for record in (folder / RECORD, folder / SWEEP_RECORD, folder.parent / SWEEP_RECORD):
        with contextlib.suppress(OSError, ValueError, AttributeError, RecursionError):
            found.append(json.loads(record.read_bytes()).get("created") or record.parent)
    return [str(each) for each in found or [request.created or folder]]


def _fingerprint(request: Request, origin: str, own: bool) -> str:
    folder = _folder_of(request.source)
    is_searched = any(place.is_relative_to(folder) for place in (*request.places, Path.cwd()))
    files = list(files_under(folder, _CODE_SUFFIXES)) if is_searched and folder.is_dir() else []
    for place in filter(is_users_own, request.places):
        if not own or place.is_relative_to(folder):
            files += files_under(place, _CODE_SUFFIXES + _CONFIG_SUFFIXES)
    facts = origin, own, request.settings, request.places, [(file, file_hash(file)) for file in files]
    return hashlib.sha256(json.dumps(facts, default=str, skipkeys=True).encode()).hexdigest()
