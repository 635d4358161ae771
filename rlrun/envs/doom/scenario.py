"""Reads a ViZDoom .cfg file, and checks what would otherwise crash or hang an engine."""

import struct
from pathlib import Path

import vizdoom

from rlrun.core.errors import UsageError

_DEFAULT_GAME = "freedoom2.wad"


def load_scenario(path: Path) -> vizdoom.DoomGame:
    """A game with the scenario's settings, and no engine yet."""
    game = vizdoom.DoomGame()
    if not game.load_config(str(path)):
        raise UsageError(f"{path} has lines that ViZDoom cannot read.")
    # The engine runs in a folder of its own, so every path must be absolute.
    wads = [_find_wad(game.get_doom_game_path() or _DEFAULT_GAME, path)]
    game.set_doom_game_path(str(wads[0]))
    if game.get_doom_scenario_path():
        wads.append(_find_wad(game.get_doom_scenario_path(), path))
        game.set_doom_scenario_path(str(wads[1]))
    game.set_doom_map(_existing_map(game.get_doom_map(), wads, path))

    # A delta button takes an amount, so it cannot be one of a set of discrete actions.
    buttons = [button for button in game.get_available_buttons() if vizdoom.is_binary_button(button)]
    if not buttons:
        raise UsageError(f"{path} offers no button that is simply pressed. Add one to available_buttons.")
    game.set_available_buttons(buttons)
    return game


def _find_wad(name: str, named_by: Path) -> Path:
    shipped = (Path(folder, Path(name).name) for folder in (vizdoom.root_path, vizdoom.scenarios_path))
    for place in (Path(name), *shipped):
        if place.is_file():
            return place.resolve()
    raise UsageError(f"{named_by} names the file {name}, which does not exist.")


def _existing_map(name: str, wads: list[Path], named_by: Path) -> str:
    """An engine asked for a map that it lacks spins for ever."""
    contents = [_lump_names(wad) for wad in wads]
    lumps = set().union(*(names or () for names in contents))
    if name.upper() in lumps or None in contents:
        return name
    if name.upper() == "MAP01" and "E1M1" in lumps:  # the default, in a game that numbers by episode
        return "E1M1"
    raise UsageError(f"{named_by} asks for the map {name}, which its .wad files do not hold.")


def _lump_names(wad: Path) -> frozenset[str] | None:
    """None for another kind of archive, such as a .pk3."""
    with wad.open("rb") as file:
        kind, count, offset = struct.unpack("<4sII", file.read(12).ljust(12))
        if kind not in (b"IWAD", b"PWAD"):
            return None
        file.seek(offset)
        directory = file.read(16 * count)
    names = (directory[start : start + 8] for start in range(8, len(directory), 16))
    return frozenset(name.partition(b"\0")[0].decode("latin-1").upper() for name in names)
