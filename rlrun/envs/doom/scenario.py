"""Reads a ViZDoom .cfg file, and says what of it rlrun does not deliver."""

import re
from collections.abc import Sequence
from pathlib import Path

import vizdoom

from rlrun.core.errors import UsageError
from rlrun.envs.doom.wads import settle_wads

_SETS_THE_SCREEN = rb"(?im)^\s*screen_?(resolution|format)"


def load_scenario(path: Path, delta_buttons: bool = True, maps: Sequence[str] = ()) -> vizdoom.DoomGame:
    """A game with the scenario's settings, and no engine yet."""
    game = _as_written(path)
    settle_wads(game, str(path), path.parent, maps)
    buttons = [
        each for each in game.get_available_buttons() if delta_buttons or vizdoom.is_binary_button(each)
    ]
    if not buttons:
        cure = ", or set env.delta_buttons=true" * bool(game.get_available_buttons())
        raise UsageError(f"{path} offers no button to press. Add one to available_buttons{cure}.")
    game.set_available_buttons(buttons)
    return game


def left_out(path: Path, delta_buttons: bool, depth: bool, variables: bool, audio: bool) -> list[str]:
    """What the file asks for and the agent does not get, each with any key that delivers it."""
    game = _as_written(path)
    deltas = [each.name for each in game.get_available_buttons() if vizdoom.is_delta_button(each)]
    asked_for = {
        f"{', '.join(deltas)} (env.delta_buttons=true adds them)": deltas and not delta_buttons,
        "the depth buffer (env.depth=true adds it)": game.is_depth_buffer_enabled() and not depth,
        "game variables (env.variables=true adds them)": game.get_available_game_variables()
        and not variables,
        "the labels buffer": game.is_labels_buffer_enabled(),
        "the automap": game.is_automap_buffer_enabled(),
        "audio (env.audio=true adds it)": game.is_audio_buffer_enabled() and not audio,
        "notifications": game.is_notifications_buffer_enabled(),
        "the list of objects": game.is_objects_info_enabled(),
        "the list of sectors": game.is_sectors_info_enabled(),
        "its screen's size and format (the agent sees 48×64 in grey)": re.search(
            _SETS_THE_SCREEN, path.read_bytes()
        ),
        f"the mode {game.get_mode().name}": game.get_mode() != vizdoom.Mode.PLAYER,
    }
    return [name for name, missed in asked_for.items() if missed]


def shipped_stand_in(path: Path, maps: Sequence[str]) -> Path | None:
    """ViZDoom's own WAD, if the file names one that does not lie beside it."""
    named = _as_written(path).get_doom_scenario_path()
    return (
        Path(load_scenario(path, maps=maps).get_doom_scenario_path())
        if named and not Path(named).is_file()
        else None
    )


def _as_written(path: Path) -> vizdoom.DoomGame:
    game = vizdoom.DoomGame()
    # ViZDoom's own reading of a file trips over a byte order mark.
    if not game.set_config(path.read_text("utf-8-sig", errors="replace")):
        raise UsageError(f"{path} has lines that ViZDoom cannot read. It must be UTF-8, in ViZDoom's keys.")
    for name, set_path in (
        (game.get_doom_scenario_path(), game.set_doom_scenario_path),
        (game.get_doom_game_path(), game.set_doom_game_path),
    ):
        if name:
            set_path(str(path.parent / name))
    return game
