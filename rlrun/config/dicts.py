"""Configs as plain nested dicts, before they are checked."""

import copy
from typing import Any

from rlrun.config.parsing.literals import is_tuple
from rlrun.core.errors import UsageError

Tree = dict[str, Any]


def merged(*layers: Tree) -> Tree:
    """Later layers win."""
    result: Tree = {}
    for layer in layers:
        for key, value in layer.items():
            both_trees = all(
                isinstance(each, dict) and not is_tuple(each) for each in (value, result.get(key))
            )
            result[key] = merged(result[key], value) if both_trees else copy.deepcopy(value)
    return result


def flattened(tree: Tree, prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in tree.items():
        is_section = isinstance(value, dict) and not is_tuple(value)
        flat.update(flattened(value, f"{prefix}{key}.") if is_section else {f"{prefix}{key}": value})
    return flat


def with_values(tree: Tree, values: dict[str, Any]) -> Tree:
    tree = copy.deepcopy(tree)
    for key, value in values.items():
        *path, name = key.split(".")
        node = tree
        for step in path:
            if node.get(step) is None:
                node[step] = {}
            node = node[step]
            if not isinstance(node, dict):
                raise UsageError(
                    f"{key} is not a config key: {step} takes a value and has no keys of its own."
                )
        node[name] = value
    return tree
