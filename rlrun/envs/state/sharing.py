"""Finds the state that all copies of a user's env in a process share: class attributes and module globals."""

import ast
import contextlib
import inspect
import random
import sys
import textwrap
from types import FunctionType, MethodType, ModuleType
from typing import Any

from rlrun.system.user_code import own_file


def module_of(kind: type) -> dict[str, Any]:
    return getattr(sys.modules.get(kind.__module__), "__dict__", {})


def is_users(kind: type) -> bool:
    return bool(own_file(module_of(kind).get("__file__")))


def shared_values(layers: list[Any]) -> dict[str, Any]:
    """The data in the layers' classes and in the user's modules."""
    scopes = {kind.__qualname__: vars(kind) for kind in _own_classes(layers)} | _own_modules()
    return {
        f"{scope}.{name}": value
        for scope, names in scopes.items()
        for name, value in list(names.items())
        if not (name.startswith("__") or callable(value) or isinstance(value, ModuleType))
    }


def keeps_a_shared_count(layers: list[Any]) -> bool:
    """Whether a method adds to a global or to its class, as in `WINS += 1`. A trial may never see it."""
    return any(
        _adds_to_a_shared_name(method)
        for kind in _own_classes(layers)
        for name, method in vars(kind).items()
        if isinstance(method, FunctionType) and name not in ("__init__", "close")
    )


def imported_generators(layers: list[Any]) -> set[str]:
    """Those of `random` and torch that the layers' modules, or the user's, have imported."""
    modules = [module_of(kind) for layer in layers for kind in type(layer).__mro__]
    values = [each for module in (*modules, *_own_modules().values()) for each in module.values()]
    found = {
        "random": any(
            each is random or (isinstance(each, MethodType) and isinstance(each.__self__, random.Random))
            for each in values
        ),
        "torch": any(isinstance(each, ModuleType) and each.__name__ == "torch" for each in values),
    }
    return {name for name, is_imported in found.items() if is_imported}


def _own_classes(layers: list[Any]) -> list[type]:
    return [kind for layer in layers for kind in type(layer).__mro__ if is_users(kind)]


def _own_modules() -> dict[str, Any]:
    scopes = {name: getattr(module, "__dict__", {}) for name, module in sys.modules.copy().items()}
    return {name: each for name, each in scopes.items() if own_file(each.get("__file__"))}


def _adds_to_a_shared_name(method: FunctionType) -> bool:
    own = *method.__code__.co_varnames, *method.__code__.co_cellvars
    with contextlib.suppress(OSError, SyntaxError):  # its source cannot be read
        for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(method)))):
            if isinstance(node, ast.AugAssign):
                target = ast.unparse(node.target)
                root = target.partition(".")[0].partition("[")[0]
                if target.startswith(("type(self).", "self.__class__.")):
                    return True
                if root in method.__globals__ and root not in own:
                    return True
    return False
