"""Which layer of a config set each value."""

from typing import Any

from rlrun.config.dicts import Tree, flattened
from rlrun.config.layers.catalog import Catalog

Layers = dict[str, Tree]  # by where each comes from; later ones win

TYPED = "typed"
DERIVED = "follows from other keys, or from this machine"


def origins_of(tree: Tree, layers: Layers) -> dict[str, str]:
    """For each key of `tree`, the layer that set it."""
    setters = {
        key: (name, value) for name, layer in layers.items() for key, value in flattened(layer).items()
    }
    origins = {}
    for key, value in flattened(tree).items():
        name, given = setters.get(key, (DERIVED, None))
        origins[key] = DERIVED if given is None and value is not None else name
    return origins


def by_option(files: Tree, choices: dict[str, str], catalog: Catalog) -> Layers:
    """Hydra keeps no record of where the values in `files` came from, so each option is composed alone."""
    usual, composed = flattened(catalog.compose({})), flattened(files)

    def set_by(group: str) -> dict[str, Any]:
        alone = flattened(catalog.compose({group: choices[group]})).items()
        own = (f"{group}.", "score.") if group == "env" else f"{group}."
        return {
            key: value
            for key, value in composed.items()
            if (key, value) in alone and (key.startswith(own) or (key, value) not in usual.items())
        }

    groups = sorted(choices, key=lambda group: group != "experiment")  # typed options win over it
    return {"the default options": files} | {f"{group}={choices[group]}": set_by(group) for group in groups}
