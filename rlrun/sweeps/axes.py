"""Splits a sweep's words into fixed overrides, and axes in Hydra's sweep grammar."""

import itertools
import math
from dataclasses import dataclass, field
from functools import cache
from typing import Any, get_origin, get_type_hints

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, IntervalSweep, Override
from hydra.errors import HydraException

from rlrun.config.layers.catalog import Catalog
from rlrun.config.layers.free_values import is_free_form
from rlrun.config.layers.overrides import GROUPS, key_of
from rlrun.config.parsing.limits import too_deep
from rlrun.config.parsing.literals import split_at_commas
from rlrun.config.schema import Config
from rlrun.core.errors import UsageError
from rlrun.envs.atari.suites import SUITES
from rlrun.envs.doom.config import DoomConfig

_MOST_JOBS = 10_000
_SWEEP_FUNCTIONS = "choice(", "range(", "interval(", "tag(", "glob(", "sort(", "shuffle(", "int(", "float("


@dataclass(frozen=True)
class Interval:
    text: str  # as typed
    low: float
    high: float
    log: bool  # sampled evenly on a log scale
    whole: bool  # only whole numbers, both ends included


@dataclass(frozen=True)
class Axis:
    """A key that is swept."""

    key: str
    values: list[str]  # as typed; of an interval, its two ends
    interval: Interval | None = None

    @property
    def words(self) -> list[str]:
        return [f"{self.key}={value}" for value in self.values]


@dataclass
class Grid:
    fixed: list[str] = field(default_factory=list)
    axes: list[Axis] = field(default_factory=list)

    def combinations(self) -> list[list[str]]:
        """The swept overrides of each job. The last axis changes fastest."""
        for axis in self.axes:
            if axis.interval:
                word = f"{axis.key}={axis.interval.text}"
                raise UsageError(f"{word} is no list of values. Search it with hydra/sweeper=optuna.")
        if (count := math.prod(len(axis.values) for axis in self.axes)) > _MOST_JOBS:
            raise UsageError(f"This grid has {count:,} jobs, and a sweep takes at most {_MOST_JOBS:,}.")
        return [list(words) for words in itertools.product(*(axis.words for axis in self.axes))]


def read_grid(words: list[str], catalog: Catalog) -> Grid:
    grid = Grid()
    # As without -m, the last word for a key wins.
    for key, word in {key_of(word): word for word in words}.items():
        if axis := _axis(key, word.partition("=")[2], catalog):
            if not axis.values:
                raise UsageError(f"{word} leaves no value to sweep.")
            grid.axes.append(axis)
        else:
            grid.fixed.append(word)
    return grid


def _axis(key: str, text: str, catalog: Catalog) -> Axis | None:
    is_function = text.strip().startswith(_SWEEP_FUNCTIONS)
    if key == "env":
        text = ",".join(game for each in text.split(",") for game in SUITES.get(each.strip(), [each]))
    if key == "run_dir" or (
        key.replace("eval.env.", "env.") in _list_keys() and not is_function and not text.startswith("[")
    ):
        return None
    if is_free_form(key) and not is_function and text.lstrip().startswith(("(", "[", "{")):
        return Axis(key, values) if len(values := split_at_commas(text)) > 1 else None
    if "${" in text and not is_function and not text.lstrip().startswith(("'", '"')):
        return Axis(key, values) if len(values := split_at_commas(text)) > 1 else None
    if not is_function and not set(text) & set("[{'\"\\"):
        # Kept as typed: Hydra would refuse accents and ~, and turn 1e-3 into 0.001.
        return Axis(key, [each.strip() for each in text.split(",")]) if "," in text else None
    try:
        (override,) = OverridesParser.create().parse_overrides([f"key={text}"])
    except RecursionError:
        raise too_deep(key) from None
    except HydraException as error:
        if not is_function:
            return None
        raise UsageError(f"{key}={text} is not a sweep: {str(error).splitlines()[0]}") from error
    return _swept(key, text, override, catalog) if override.is_sweep_override() else None


def _swept(key: str, text: str, override: Override, catalog: Catalog) -> Axis:
    sweep: Any = override._value if text.strip().startswith("glob(") else override.value()
    if isinstance(sweep, IntervalSweep):
        low, high = sweep.start, sweep.end
        assert low is not None and high is not None
        if low > high:
            raise UsageError(f"{key}={text} is empty. Give its lower end first.")
        interval = Interval(text, low, high, log="log" in sweep.tags, whole=isinstance(low, int))
        return Axis(key, [str(low), str(high)], interval)
    if isinstance(sweep, Glob):
        if key not in GROUPS:
            raise UsageError(f"{key}={text}: glob picks among the options of {', '.join(GROUPS)}.")
        return Axis(key, sweep.filter(catalog.options(key)))
    return Axis(key, list(itertools.islice(override.sweep_string_iterator(), _MOST_JOBS + 1)))


@cache
def _list_keys() -> set[str]:
    """The keys that take a list, where commas do not sweep. They are swept as in `[64],[64,64]`."""

    def within(cls: type, prefix: str) -> set[str]:
        kinds = get_type_hints(cls)
        sections = (
            within(kind, f"{prefix}{name}.") for name, kind in kinds.items() if hasattr(kind, "DERIVED_FROM")
        )
        return {prefix + name for name, kind in kinds.items() if get_origin(kind) is list}.union(*sections)

    return within(Config, "") | within(DoomConfig, "env.")
