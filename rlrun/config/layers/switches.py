"""Reads `yes`, `no`, `on` and `off` among the arguments of the user's own code."""

import copy
import inspect
import re
from collections.abc import Callable
from typing import Any

from rlrun.agents.config import ScriptedAgentConfig
from rlrun.config.dicts import Tree
from rlrun.config.parsing.literals import parameters_of
from rlrun.config.parsing.unquoted import YES_OR_NO, as_written
from rlrun.config.structuring import read_env, read_network
from rlrun.envs.gym.wrapping import NamedWrapper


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

    def of_the_script() -> dict[str, inspect.Parameter]:
        agent = tree["agent"]
        return parameters_of(
            ScriptedAgentConfig(script=agent.get("script", ""), pickled=agent.get("pickled", {})).code()
        )

    chosen = copy.deepcopy(chosen)
    for prefix in ("env", "eval.env"):
        _switch(chosen, f"{prefix}.kwargs", lambda arguments: _switched(arguments, of_the_env))
        _switch(chosen, f"{prefix}.reset_options", lambda arguments: _switched(arguments, dict))
        _switch(
            chosen,
            f"{prefix}.wrappers",
            lambda each: [*map(of_a_wrapper, each)] if isinstance(each, list) else each,
        )
    _switch(chosen, "network.encoder_kwargs", lambda arguments: _switched(arguments, of_the_encoder))
    _switch(chosen, "agent.kwargs", lambda arguments: _switched(arguments, of_the_script))
    return chosen


def _switch(tree: Any, key: str, change: Callable[[Any], Any]) -> None:
    name, _, rest = key.partition(".")
    if isinstance(tree, dict) and name in tree:
        if rest:
            _switch(tree[name], rest, change)
        else:
            tree[name] = change(tree[name])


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
