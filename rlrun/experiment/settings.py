"""The keys of a config that bear on a run's score."""

import json
from typing import Any

from rlrun.core.literals import as_argument, is_tuple
from rlrun.experiment.parts import TARGET
from rlrun.experiment.trees import Tree, flattened

# A name that ends in a dot stands for its whole section.
_WITHOUT_BEARING = (
    *("run_dir", "name", "tags", "device", "threads", "workers", "env_timeout", "max_minutes"),
    *("checkpoint_every", "checkpoint_keep", "record.", "wandb."),
    *("eval.temps", "eval.noops", "eval.num_envs", "eval.every"),  # the score's cell is under `score`
    *("eval.ratios", "eval.stretches", "eval.reward_tolerance"),
    *("env.uint8_images_only", "env.mask_from_observation"),  # on most envs they change nothing
)


def settings_of(tree: Tree) -> dict[str, Any]:
    """By dotted key. A part goes by its group's name, as in `runner`."""
    return {
        key.removesuffix(f".{TARGET}"): value
        for key, value in flattened(tree).items()
        if key not in _WITHOUT_BEARING and f"{key.partition('.')[0]}." not in _WITHOUT_BEARING
    }


def as_typed(value: Any) -> str:
    """A value as it would stand after the = on a command line."""
    if is_tuple(value):
        return repr(as_argument(value)).replace(" ", "")
    if isinstance(value, list):
        return ",".join(map(as_typed, value)) or "[]"
    return value if isinstance(value, str) else json.dumps(value, default=str)
