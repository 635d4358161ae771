"""`init_from`: a new run that starts from another's weights. None of that run's code is imported."""

from __future__ import annotations

import logging
import shlex
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from rlrun.config.layers.composing import Composition
from rlrun.config.layers.overrides import Overrides
from rlrun.config.schema import Config
from rlrun.config.settings import as_typed
from rlrun.config.stored import spaces_in_words, spaces_of
from rlrun.config.structuring import read_network, to_tree
from rlrun.core.errors import UsageError
from rlrun.runs.checkpoints import Checkpoint
from rlrun.runs.finding import open_checkpoints
from rlrun.wrappers.smirl import AUGMENTED_KEY

if TYPE_CHECKING:
    from rlrun.networks.policy import Policy

logger = logging.getLogger(__name__)


def with_env_keys_of_source(overrides: Overrides, composition: Composition) -> Overrides | None:
    """`overrides` with the source's `env.revision` and the like, if its weights need them. Else None."""
    config = composition.config
    if not (config.init_from and config.agent.uses_policy):
        return None
    (source,) = open_checkpoints(config.init_from, "last")
    spec, env = config.played_env.spec, source.config.reading
    differs = source.spaces["observation"] != spaces_of(spec)["observation"]
    if is_older := env.get("revision") == 1:  # it cropped images that are now padded, so had fewer weights
        differs |= any(any(config.network.padding(spec.observation[key])) for key in spec.image_keys)
    if not (differs and (is_older or env.get("uint8_images_only"))):
        return None
    values = {
        f"env.{key}": value
        for key, value in env.items()
        if hasattr(config.env, key) and f"env.{key}" not in composition.given_keys
    }
    words = " ".join(f"{key}={as_typed(value)}" for key, value in values.items())
    logger.info(f"The env is read as it was for {config.init_from}, with {words}.")
    return replace(overrides, values=overrides.values | values)


def open_source(config: Config) -> Checkpoint:
    """The checkpoint that `init_from` names, if its network fits this run."""
    assert config.init_from is not None
    named = f"init_from={config.init_from}"
    if not config.agent.uses_policy:
        raise UsageError(f"{named} gives weights, and this agent has none. Use agent=policy.")
    (source,) = open_checkpoints(config.init_from, "last")
    if "policy" not in source.state:
        raise UsageError(f"{named} holds no policy, because its agent learned none.")
    spaces = spaces_of(config.played_env.spec)
    # Weights follow the order of the observation's parts.
    if list(source.spaces["observation"].items()) != list(spaces["observation"].items()):
        remedy = "The observations must be alike; the actions may differ."
        if source.spaces["observation"].keys() - spaces["observation"].keys() == {AUGMENTED_KEY}:
            remedy = "To keep its input without its bonus, add:\n  wrapper=smirl wrapper.augment_obs=true "
            remedy += "wrapper.coef=0"
        raise UsageError(
            f"{named} was trained on {spaces_in_words(source.spaces)}, but this run has "
            f"{spaces_in_words(spaces)}.\n{remedy}"
        )
    theirs, ours = to_tree(read_network(source.config.unchecked.get("network"))), to_tree(config.network)
    # A user's encoder may have moved or been defined anew. Its weights tell whether it is still the same.
    if theirs["encoder"] and ours["encoder"]:
        theirs |= {key: ours[key] for key in ("encoder", "pickled")}
    if differing := [key for key in theirs if theirs[key] != ours[key] and key != "pickled"]:
        words = [f"network.{key}={as_typed(theirs[key])}" for key in differing]
        raise UsageError(f"{named} has another network. To use it, add:\n  {shlex.join(words)}")
    return source


def start_from_source(policy: Policy, models: dict[str, Any], config: Config) -> None:
    source = open_source(config)
    same_actions = source.spaces["actions"] == spaces_of(policy.spec)["actions"]
    anew = policy.take_over(source.state["policy"], same_actions)
    for name, model in models.items():
        if not (same_actions and model.take_over(source.state.get(name, {}))):
            anew.append(name)
    left_out = f" These do not fit, and start anew: {', '.join(anew).replace('_', ' ')}." if anew else ""
    logger.info(f"Starting from the weights of {config.init_from} at step {source.step:,}.{left_out}")
