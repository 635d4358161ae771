"""The other names that people type for an env: ids, classes and files."""

import re
from typing import Any

from rlrun.core.errors import UsageError
from rlrun.system.user_code import import_user_module, split_reference, with_absolute_path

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
    r"ALE/(\w+)(?:-v5)?": "sticky",
    r"(\w+)NoFrameskip(?:-v4)?": "nature",
    r"(\w+)NoFrameskip-v0": "sticky",
}


def squashed(name: str) -> str:
    """A name without its case and separators, so that TakeCover and take_cover meet."""
    return re.sub(r"[-_ ]", "", name).lower()


def env_for_id(name: str) -> tuple[str, dict[str, Any]] | None:
    """The option and the values that an id stands for, or None if it is no id."""
    from rlrun.envs.atari.config import GAMES
    from rlrun.envs.gym import registry
    from rlrun.envs.teams.config import KNOWN_PACKAGES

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
    if name.lower().endswith(".cfg"):
        return "doom", {"env.config_path": name}
    if split_reference(name)[0]:
        return "pettingzoo" if _names_a_team(name) else "gym", {"env.id": name}
    if env_id := registry.gymnasium_id(name):
        return "gym", {"env.id": env_id}
    if env_id := name if name.startswith(KNOWN_PACKAGES) else registry.pettingzoo_id(name):
        return "pettingzoo", {"env.id": env_id}
    env_id = registry.id_from_another_package(name)
    return ("gym", {"env.id": env_id}) if env_id else None


def _names_a_team(reference: str) -> bool:
    from rlrun.envs.gym import registry
    from rlrun.envs.gym.user_envs import makes_a_team, only_env_in

    source, name = split_reference(with_absolute_path(reference))
    module = import_user_module(source, f"env={reference}")
    name = name or only_env_in(module, f"env={reference}")
    if hasattr(module, name):
        return name == "parallel_env" or makes_a_team(getattr(module, name))
    return not registry.gymnasium_id(name) and bool(registry.pettingzoo_id(name))
