"""Splits a command line's words into a run, config choices and values."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rlrun.config.layers.free_values import free_value, is_free_form
from rlrun.config.parsing.limits import MAX_DEPTH, too_deep
from rlrun.core.errors import UsageError, nearest_match

GROUPS = ("env", "wrapper", "runner", "agent", "network", "experiment")
_KEY = re.compile(r"(\+{0,2}|~)((?:hydra/(?:\w+/)*)?[^\W\d][\w-]*(?:\.[\w-]+)*)")


@dataclass
class Overrides:
    run: Path | None = None
    choices: dict[str, str] = field(default_factory=dict)  # group → option
    values: dict[str, Any] = field(default_factory=dict)  # dotted key → text, read later by the key's type
    typed: list[str] = field(default_factory=list)
    for_the_sweep: list[str] = field(default_factory=list)  # `jobs`, and Hydra's own keys

    def refuse_sweep_options(self) -> None:
        if self.for_the_sweep:
            raise UsageError(f"{self.for_the_sweep[0]} is for `rlrun train -m`, and for resuming a sweep.")


def key_of(word: str) -> str:
    return word.partition("=")[0].lstrip("+")


def is_for_the_sweep(word: str) -> bool:
    return key_of(word) == "jobs" or key_of(word).startswith(("hydra.", "hydra/"))


def parse_words(words: list[str], flags: list[str], takes_run: bool, sweeping: bool = False) -> Overrides:
    """With `sweeping`, a word may hold several values, so all stay text."""
    overrides = Overrides()
    for position, word in enumerate(words):
        if word.startswith("-"):
            raise _unknown_flag(word, words[position + 1 :], flags)
        left, equals, text = word.partition("=")
        key = _KEY.fullmatch(left)
        if key and equals and not (takes_run and _exists(word)):
            if key[1] == "~":
                raise UsageError(f"{word}: keys cannot be removed. Set {key[2]}=null, where it allows that.")
            if is_for_the_sweep(word):
                overrides.for_the_sweep.append(word)
            else:
                _add(overrides, key[2], text, sweeping)
                overrides.typed.append(word)
        elif not takes_run:
            spaced = any(each.startswith("=") for each in words) or any(each.endswith("=") for each in words)
            hint = "Write no spaces around the =." if spaced else f"For an env, write env={word}."
            raise UsageError(f"{word} is not of the form KEY=VALUE, as in env=pong steps=1M. {hint}")
        elif overrides.run is not None:
            raise UsageError(
                f"Give one run, not both {overrides.run} and {word}. Quote a path that has spaces."
            )
        else:
            overrides.run = home_expanded(word)
    return overrides


def home_expanded(path: str | Path) -> Path:
    try:
        return Path(path).expanduser()
    except RuntimeError:
        return Path(path)


def _exists(word: str) -> bool:
    try:
        return Path(word).exists()
    except OSError:
        return False


def _add(overrides: Overrides, key: str, text: str, sweeping: bool) -> None:
    if key.count(".") > MAX_DEPTH:
        raise too_deep(f"The key {key[:40]}...")
    if key in GROUPS:
        overrides.choices[key] = text.strip().strip("'\"")
    elif key == "runner.policy":
        overrides.values["runner.policy._target_"] = text.strip().strip("'\"").lower()
    elif is_free_form(key) and not sweeping:
        overrides.values[key] = free_value(key, text)
    else:
        overrides.values[key] = text


def _unknown_flag(word: str, following: list[str], flags: list[str]) -> UsageError:
    from rlrun.config.schema import Config

    flag, equals, text = word.partition("=")
    key = flag.lstrip("-").replace("-", "_")
    keys = [*Config.__dataclass_fields__, *GROUPS, "checkpoint", "jobs"]
    if key.partition(".")[0] in keys:
        value = (
            text if equals else following[0] if following and not following[0].startswith("-") else "VALUE"
        )
        hint = f" Did you mean {key}={value}?"
    else:
        hint = nearest_match(flag, [*flags, *(f"{each}=VALUE" for each in keys)])
    return UsageError(
        f"{flag} is not a flag: settings are written KEY=VALUE.{hint}\nFlags: {', '.join(flags)}."
    )
