"""`env.wrappers`: each is a dotted name, or a mapping with `_target_` and the wrapper's arguments."""

import copy
import importlib
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import gymnasium

from rlrun.config.parsing.literals import arguments_for, holds_text
from rlrun.core.errors import UsageError
from rlrun.system.pickled import module_named
from rlrun.system.user_code import attribute_of, split_reference, with_absolute_path

_TARGET = "_target_"
_KNOWN = re.compile(r"(gymnasium|minigrid)\.wrappers[.:][A-Z]\w*")
_HARMLESS_TEXT = ("padding_type", "filter_keys", "dtype", "type", "no_death_types")


@dataclass(frozen=True)
class NamedWrapper:
    target: str
    arguments: dict[str, Any]
    pickles: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, entry: Any, pickles: dict[str, str] | None = None) -> "NamedWrapper":
        arguments = dict(entry) if isinstance(entry, dict) else {_TARGET: entry}
        target = arguments.pop(_TARGET, None)
        if not (isinstance(target, str) and all(cls(target, {}).reference)):
            raise UsageError(
                f"env.wrappers cannot take {entry}. Name each as in gymnasium.wrappers.FlattenObservation, "
                "or with arguments as in {_target_: gymnasium.wrappers.FrameStackObservation, stack_size: 4}."
            )
        return cls(with_absolute_path(target), arguments, pickles or {})

    def as_entry(self) -> Any:
        return {_TARGET: self.target, **self.arguments} if self.arguments else self.target

    @property
    def reference(self) -> tuple[str, str]:
        """The module or file, and the name in it."""
        source, name = split_reference(self.target)
        return (source, name) if source else self.target.rpartition(".")[::2]

    def is_foreign(self) -> bool:
        """Text can be a path to write to, as RecordVideo's is."""
        texts = (key for key, value in self.arguments.items() if holds_text(value))
        return not _KNOWN.fullmatch(self.target) or any(key not in _HARMLESS_TEXT for key in texts)

    def around(self, env: Any) -> Any:
        wrapper = self.imported()
        if (
            inspect.isclass(wrapper)
            and issubclass(wrapper, gymnasium.Wrapper)
            and hasattr(env, "possible_agents")
        ):
            raise UsageError(f"env.wrappers: {self.target} wraps one agent's env, and cannot wrap a team's.")
        try:
            wrapped = wrapper(env, **arguments_for(wrapper, self.arguments))
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".rstrip(": .")
            if "mission" in getattr(getattr(env, "observation_space", None), "spaces", ()):
                cause += ". To drop MiniGrid's mission, put minigrid.wrappers.ImgObsWrapper before it"
            raise UsageError(f"env.wrappers: {self.target} cannot be applied: {cause}.") from error
        if not hasattr(wrapped, "step"):
            raise UsageError(f"env.wrappers: {self.target} gave {wrapped!r}, and must give an env.")
        return wrapped

    def imported(self) -> Callable[..., Any]:
        (source, name), named_by = self.reference, f"env.wrappers=[{self.target}]"
        if not _KNOWN.fullmatch(self.target):
            return attribute_of(module_named(source, named_by, self.pickles), name, named_by)
        try:
            # These need no trust, so the current folder must not be searched for them.
            return attribute_of(importlib.import_module(source), name, named_by)
        except ModuleNotFoundError as error:
            raise UsageError(f"{named_by} needs the package {error.name}.") from error


class WithResetOptions(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gymnasium.Env[Any, Any], options: dict[str, Any]) -> None:
        super().__init__(env)
        self._options = options

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        # A copy, since some envs take entries out.
        return self.env.reset(seed=seed, options=copy.deepcopy(self._options) | (options or {}))
