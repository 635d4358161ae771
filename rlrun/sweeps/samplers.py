"""The samplers of a search, which propose each trial's values as overrides.

A sampler has no stored state. It is seeded, and a resume repeats every `ask` and `tell` from the first trial.
"""

import contextlib
import inspect
import math
import random
from typing import Annotated, Any

import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState, create_trial

from rlrun.config.parsing.options import Bounds
from rlrun.core.errors import UsageError
from rlrun.sweeps.axes import Axis

_OPTUNA_SAMPLERS = {
    "tpe": optuna.samplers.TPESampler,
    "random": optuna.samplers.RandomSampler,
    "cmaes": optuna.samplers.CmaEsSampler,
    "nsgaii": optuna.samplers.NSGAIISampler,
}
SAMPLERS = (*_OPTUNA_SAMPLERS, "grid")
_PLAIN_TYPES = {"bool": bool, "int": int, "float": float, "str": str}
_MOST_GRID_VALUES = 10_000


def sampler_keys(name: str) -> dict[str, Any]:
    """The types of `hydra.sweeper.sampler.*`: the sampler's arguments that take a number, a bool or text."""
    kinds: dict[str, Any] = {}
    if name != "grid":
        for key, parameter in inspect.signature(_OPTUNA_SAMPLERS[name]).parameters.items():
            declared = str(parameter.annotation)
            if kind := _PLAIN_TYPES.get(declared.removesuffix(" | None")):
                kinds[key] = kind | None if declared.endswith("None") else kind
    return kinds | {"seed": Annotated[int, Bounds(0, 2**32 - 1)] | None}


class OptunaSampler:
    size = math.inf  # how many trials it can propose

    def __init__(self, name: str, arguments: dict[str, Any], axes: list[Axis], minimize: bool) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        try:
            sampler = _OPTUNA_SAMPLERS[name](**arguments)
            self._axes, self._space = axes, {axis.key: _distribution(axis) for axis in axes}
        except ValueError as error:
            raise UsageError(f"Optuna cannot search this: {error}") from error
        self._study = optuna.create_study(sampler=sampler, direction="minimize" if minimize else "maximize")
        self._asked: dict[int, tuple[optuna.Trial, list[str]]] = {}

    def ask(self, number: int, stored: list[str] | None) -> list[str]:
        """The overrides of trial `number`. A trial that the sweep already has keeps its `stored` ones."""
        try:
            trial = self._study.ask(self._space)
        except ValueError as error:
            raise UsageError(f"Optuna cannot search this: {error}") from error
        trial.set_user_attr("number", number)
        self._asked[number] = trial, stored or self._overrides(trial.params)
        return self._asked[number][1]

    def tell(self, number: int, score: float | None) -> None:
        """A trial that failed has no score."""
        trial, overrides = self._asked.pop(number)
        if score is not None and overrides == self._overrides(trial.params):
            self._study.tell(trial, score)
            return
        self._study.tell(trial, state=TrialState.FAIL)
        if score is not None:
            # Another sampler, seed or version of Optuna proposed the trial that ran. Its score still counts,
            # unless its value is no longer among the choices, as after a change to what a glob matches.
            with contextlib.suppress(ValueError):
                pairs = zip(self._axes, overrides, strict=True)
                params = {axis.key: _parameter(axis, word) for axis, word in pairs}
                self._study.add_trial(
                    create_trial(
                        params=params, distributions=self._space, value=score, user_attrs=trial.user_attrs
                    )
                )

    def rescore(self, scores: list[float | None]) -> None:
        """Optuna cannot change a finished trial, so they are copied into a new study."""
        old = self._study
        self._study = optuna.create_study(sampler=old.sampler, direction=old.direction)
        for trial in old.get_trials():
            if trial.state == TrialState.COMPLETE:
                trial.value = scores[trial.user_attrs["number"]]
            self._study.add_trial(trial)

    def _overrides(self, params: dict[str, Any]) -> list[str]:
        return [
            f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}"
            for key, value in params.items()
        ]


def _distribution(axis: Axis) -> Any:
    if not (interval := axis.interval):
        return CategoricalDistribution(axis.values)
    if interval.whole:
        return IntDistribution(int(interval.low), int(interval.high), log=interval.log)
    return FloatDistribution(interval.low, interval.high, log=interval.log)


def _parameter(axis: Axis, word: str) -> str | float:
    text = word.partition("=")[2]
    if not (interval := axis.interval):
        return text
    # An override has four digits, and rounding may have taken it past an end.
    return int(text) if interval.whole else min(max(float(text), interval.low), interval.high)


class GridSampler:
    """Each combination once, in random order. Optuna's own would repeat trials that it had not proposed."""

    def __init__(self, axes: list[Axis], seed: int) -> None:
        self._choices = [_grid_words(axis) for axis in axes]
        self._random, self._tried = random.Random(seed), set[tuple[str, ...]]()
        self.size: float = math.prod(len(set(words)) for words in self._choices)

    def ask(self, number: int, stored: list[str] | None) -> list[str]:
        overrides = stored or self._untried()
        self._tried.add(tuple(overrides))
        return overrides

    def tell(self, number: int, score: float | None) -> None:
        """The order does not depend on scores."""

    def rescore(self, scores: list[float | None]) -> None:
        pass

    def _untried(self) -> list[str]:
        while True:
            overrides = [self._random.choice(words) for words in self._choices]
            if tuple(overrides) not in self._tried:
                return overrides


def _grid_words(axis: Axis) -> list[str]:
    if not (interval := axis.interval):
        return axis.words
    if not interval.whole:
        raise UsageError(f"The grid sampler takes lists of values, and {axis.key}={interval.text} is none.")
    if interval.high - interval.low >= _MOST_GRID_VALUES:
        raise UsageError(f"{axis.key}={interval.text} has more than {_MOST_GRID_VALUES:,} values for a grid.")
    return [f"{axis.key}={value}" for value in range(int(interval.low), int(interval.high) + 1)]
