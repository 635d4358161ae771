"""The other names that people type for an env: Gymnasium ids."""

import re
from typing import Any

from rlrun.core.errors import UsageError

_IDS_WITH_A_CONFIG = {
    "cartpole-v1": "cartpole",
    "mountaincar-v0": "mountain_car",
    "pendulum-v1": "pendulum",
    "recall-v0": "recall",
    "takecover-v0": "take_cover",
    "defendtheline-v0": "defend_the_line",
}
# An Atari id stands for a protocol, and keeps it.
_ATARI_PROTOCOLS = {
    r"ALE/(\w+)-v5": "sticky",
    r"(\w+)NoFrameskip-v4": "nature",
    r"(\w+)NoFrameskip-v0": "sticky",
}


def squashed(name: str) -> str:
    """A name without its case and separators, so that TakeCover and take_cover meet."""
    return re.sub(r"[-_ ]", "", name).lower()


def env_for_id(name: str) -> tuple[str, dict[str, Any]] | None:
    """The option and the values that an id stands for, or None if it is no id."""
    from rlrun.envs.atari.config import GAMES
    from rlrun.envs.gym import registered_ids

    if option := _IDS_WITH_A_CONFIG.get(name.lower().removeprefix("rlrun:")):
        return option, {}
    games = {squashed(game): game for game in GAMES}
    for pattern, protocol in _ATARI_PROTOCOLS.items():
        found = re.fullmatch(pattern, name.removeprefix("ale_py:"), re.IGNORECASE)
        if found and (game := games.get(squashed(found[1]))):
            return game, {"env.protocol": protocol}
    found = re.fullmatch(r"(\w+?)(Deterministic)?-v[045]", name)
    if found and (game := games.get(squashed(found[1]))):
        raise UsageError(
            f"env={name} stands for none of rlrun's Atari protocols. Use env={game}, "
            f"env={found[1]}NoFrameskip-v4 or env=ALE/{found[1]}-v5."
        )
    env_id = name if ":" in name else {each.lower(): each for each in registered_ids()}.get(name.lower())
    return ("gym", {"env.id": env_id}) if env_id else None
