"""Finds and checks a game's WAD files. Given a bad one, the engine plays another map, or spins for ever."""

import itertools
import struct
import zipfile
from collections.abc import Sequence
from pathlib import Path

import vizdoom

from rlrun.core.errors import UsageError

DEFAULT_GAME = "freedoom2.wad"
_HEADER, _ENTRY = struct.Struct("<4sII"), struct.Struct("<II8s")
_SEVEN_ZIP = b"7z\xbc\xaf"
_FIRST_LUMPS_OF_A_MAP = ("THINGS", "TEXTMAP")


def settle_wads(game: vizdoom.DoomGame, named_by: str, beside: Path | None, maps: Sequence[str] = ()) -> None:
    """Give the game absolute paths, since its engine runs in a folder of its own, and a map that exists.

    `beside` is the folder of its .cfg file, if that is known. `maps` take the place of the file's own.
    """
    wads = [_find(game.get_doom_game_path() or DEFAULT_GAME, named_by, beside)]
    game.set_doom_game_path(str(wads[0]))
    if game.get_doom_scenario_path():
        wads.append(_find(game.get_doom_scenario_path(), named_by, beside))
        game.set_doom_scenario_path(str(wads[1]))
    found = [
        _existing_map(name, wads, "env.map" if maps else named_by) for name in maps or [game.get_doom_map()]
    ]
    game.set_doom_map(found[0])


def _find(name: str, named_by: str, beside: Path | None) -> Path:
    """A bare name may be one of ViZDoom's own files. A name with a folder means that file and no other."""
    path = Path(name)
    places = [path]
    if beside is None or path.parent in (beside, Path()):
        places += [Path(folder, path.name) for folder in (vizdoom.root_path, vizdoom.scenarios_path)]
    if beside is None:
        places.append(Path(path.name))
    if found := next(filter(Path.is_file, places), None):
        return found.resolve()
    if path.name.lower() in ("doom.wad", "doom2.wad"):
        raise UsageError(
            f"{named_by} needs {path.name}, from the commercial game. Put your copy in {vizdoom.root_path}."
        )
    raise UsageError(f"{named_by} names the file {name}, which does not exist.")


def _existing_map(name: str, wads: list[Path], named_by: str) -> str:
    """A scenario that has maps must have this one. One that has none changes the game's own maps."""
    contents = [_maps_in(wad, named_by) for wad in wads]
    wad, maps = next(
        (each for each in zip(wads[::-1], contents[::-1], strict=True) if each[1] != []), (wads[0], [])
    )
    if maps is None or name.upper() in maps:
        return name
    if name.upper() == "MAP01" and "E1M1" in maps:  # the default, in a game that numbers by episode
        return "E1M1"
    raise UsageError(
        f"{named_by} asks for the map {name}, which {wad.name} does not hold. "
        f"Set env.map to one of its maps: {', '.join(maps) or 'it has none'}."
    )


def _maps_in(wad: Path, named_by: str) -> list[str] | None:
    """None for a .pk3 or .pk7 archive."""
    with wad.open("rb") as file:
        kind, count, offset = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
        size = wad.stat().st_size
        if kind not in (b"IWAD", b"PWAD"):
            if kind == _SEVEN_ZIP or zipfile.is_zipfile(wad):
                return None
            raise UsageError(f"{named_by} names {wad}, which is {'not a WAD' if size else 'empty'}.")
        file.seek(offset)
        whole = offset + count * _ENTRY.size <= size
        entries = list(_ENTRY.iter_unpack(file.read(count * _ENTRY.size))) if whole else []
    if not entries or any(length and start + length > size for start, length, _ in entries):
        raise UsageError(f"{named_by} names {wad}, which is {'cut short' if count else 'an empty WAD'}.")
    names = [name.partition(b"\0")[0].decode("latin-1").upper() for *_, name in entries]
    return [name for name, following in itertools.pairwise(names) if following in _FIRST_LUMPS_OF_A_MAP]
