"""The ways a command can end badly. Each has an exit status and a `kind` for JSON answers."""

import difflib
import signal
import sys
import traceback
from collections.abc import Iterable


class RlrunError(Exception):
    """An error whose message is complete without a traceback."""

    kind = "failure"
    exit_status = 1


class UsageError(RlrunError):
    """The user's mistake. The message names the cause and the fix."""

    kind = "usage"
    exit_status = 2


class UnknownKeyError(UsageError):
    def __init__(self, message: str, key: str = "") -> None:
        super().__init__(message)
        self.key = key


class TrustError(UsageError):
    kind = "trust"


class EnvError(RlrunError):
    """An env raised, or its simulator keeps dying."""

    kind = "env"

    @staticmethod
    def from_exception(label: str) -> "EnvError":
        """For an `except` block: an error that shows the env's own traceback."""
        what = "called sys.exit()" if isinstance(sys.exception(), SystemExit) else "raised an exception"
        return EnvError(f"The env {label} {what}:\n{traceback.format_exc().rstrip()}")


class SimulatorCrash(EnvError):
    """A simulator's process died or hung. Restarting and replaying may cure it."""


class ReplicaLost(RlrunError):
    """One of a run's processes died, hung or failed."""

    kind = "replica"


class NumericError(RlrunError):
    """NaN or infinity turned up."""

    kind = "numeric"


class StorageError(RlrunError):
    """A run's file cannot be written, or is damaged."""

    kind = "storage"


class Stopped(RlrunError):
    """A signal ended the command."""

    kind = "stopped"

    def __init__(self, signal_number: int) -> None:
        super().__init__(f"Stopped by {signal.Signals(signal_number).name}.")
        self.exit_status = 128 + signal_number


def nearest_match(word: str, choices: Iterable[str], prefix: str = "") -> str:
    """A sentence that offers the closest choice, with a leading space, or nothing."""
    by_lowercase = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word.lower(), by_lowercase, n=1, cutoff=0.6)
    return f" Did you mean {prefix}{by_lowercase[matches[0]]}?" if matches else ""


def in_one_line(message: str) -> str:
    """Its first line, and of a traceback also the last."""
    first, *others = message.splitlines() or [""]
    cause = [line for line in others if line and not line.startswith((" ", "The last good", "No checkpoint"))]
    return f"{first} {cause[-1]}" if first.endswith(":") and cause else first


def missing_extra(purpose: str, extra: str) -> UsageError:
    return UsageError(
        f"{purpose} needs rlrun's extra '{extra}'. In rlrun's checkout, run:\n  pip install '.[{extra}]'"
    )
