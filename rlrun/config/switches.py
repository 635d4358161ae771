"""Reads `yes`, `no`, `on` and `off` among the arguments of an env, its wrappers and an encoder."""

import copy
import inspect
import re
from collections.abc import Callable
from typing import Any

from rlrun.config.dicts import Tree
from rlrun.config.structuring import read_env, read_network
from rlrun.core.literals import parameters_of
from rlrun.core.unquoted import YES_OR_NO, as_written
from rlrun.envs.wrapping import NamedWrapper


def with_switches(tree: Tree, chosen: Tree) -> Tree:
    """`chosen`, a layer of `tree`, in which such a word is a bool unless its parameter takes text."""

    def of_the_env() -> dict[str, inspect.Parameter]:
        plain = {key: value for key, value in tree["env"].items() if not isinstance(value, dict | list)}
        return read_env({"env": plain | {"pickled": tree["env"].get("pickled", {})}}).parameters()

    def of_a_wrapper(entry: Any) -> Any:
        pickles = tree["env"].get("pickled")
        return _switched(entry, lambda: parameters_of(NamedWrapper.read(entry, pickles).imported()))

    def of_the_encoder() -> dict[str, inspect.Parameter]:
        network = read_network({key: tree["network"][key] for key in ("encoder", "pickled")})
        return parameters_of(network.encoder_class()) if network.encoder else {}

    chosen = copy.deepcopy(chosen)
    env, network = (each if isinstance(each := chosen.get(name), dict) else {} for name in ("env", "network"))
    for section, key, parameters in (
        (env, "kwargs", of_the_env),
        (env, "reset_options", dict),
        (network, "encoder_kwargs", of_the_encoder),
    ):
        if key in section:
            section[key] = _switched(section[key], parameters)
    if isinstance(env.get("wrappers"), list):
        env["wrappers"] = [of_a_wrapper(entry) for entry in env["wrappers"]]
    return chosen


def _switched(arguments: Any, parameters: Callable[[], dict[str, inspect.Parameter]]) -> Any:
    """`parameters` may import code, so it is called only when there is such a word."""
    if not isinstance(arguments, dict):
        return arguments
    result = {name: _switched(value, dict) for name, value in arguments.items()}
    for name, value in arguments.items():
        if (word := as_written(value)).lower() in YES_OR_NO:
            is_bool = _takes_a_bool(parameters().get(name), is_quoted=word == value)
            result[name] = YES_OR_NO[word.lower()] if is_bool else word
    return result


def _takes_a_bool(parameter: inspect.Parameter | None, is_quoted: bool) -> bool:
    if parameter and isinstance(parameter.default, bool | str):
        return isinstance(parameter.default, bool)
    return not (is_quoted or (parameter and re.search(r"\bstr\b|Literal", str(parameter.annotation))))
