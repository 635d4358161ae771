"""Shell completion for config groups and their options."""

import os

from rlrun.config.layers.overrides import GROUPS


def complete_setting(incomplete: str) -> list[str]:
    """bash makes a word of each =, and replaces only what follows it."""
    earlier = os.environ.get("COMP_WORDS", "").split()[: int(os.environ.get("COMP_CWORD") or 0) + 1]
    if earlier[-1:] == ["="] or earlier[-2:-1] == ["="]:
        return _options(earlier[-2 if earlier[-1] == "=" else -3], incomplete)
    group, equals, text = incomplete.partition("=")
    if equals:
        return [f"{group}={option}" for option in _options(group, text)]
    if len(groups := [each for each in GROUPS if each.startswith(incomplete)]) == 1:
        # With several candidates, the shell stops at the = and adds no space.
        return [f"{groups[0]}={option}" for option in _options(groups[0], "")]
    return [f"{each}=" for each in groups]


def _options(group: str, text: str) -> list[str]:
    """In a sweep's list, for the last item."""
    from rlrun.config.layers.catalog import Catalog

    before, comma, last = text.rpartition(",")
    options = Catalog().options(group) if group in GROUPS else []
    return [before + comma + option for option in options if option.startswith(last)]
