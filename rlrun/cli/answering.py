"""Runs a command's body, and turns its result or its error into output and an exit status."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from rich.console import Console

import rlrun
from rlrun.cli.display import Display
from rlrun.core.errors import RlrunError
from rlrun.experiment.context import Context
from rlrun.experiment.stopping import StopSignals
from rlrun.experiment.torch_setup import prepare_process


@dataclass(frozen=True)
class Answer:
    document: dict[str, Any]
    show: Callable[[Console], None]
    exit_status: int = 0


def answer(body: Callable[[Context], Answer], as_json: bool, debug: bool, trust: bool) -> int:
    prepare_process()
    try:
        with _output_to_stderr(), StopSignals().installed() as signals, Display().shown() as display:
            result = body(Context(["rlrun", *sys.argv[1:]], display, signals, rlrun.IMPORTED_AT, trust))
    except Exception as error:
        if debug or not isinstance(error, RlrunError):
            traceback.print_exc()
        return report_error(error, as_json)
    if as_json:
        print(json.dumps(result.document, allow_nan=False))
    else:
        result.show(Console(highlight=False, markup=False, emoji=False, soft_wrap=True))
    return result.exit_status


def report_error(error: Exception, as_json: bool) -> int:
    if not isinstance(error, RlrunError):
        error = RlrunError(f"{type(error).__name__}: {error}")
    print(f"{'' if error.kind == 'stopped' else 'Error: '}{error}", file=sys.stderr)
    if as_json:
        print(json.dumps({"error": {"kind": error.kind, "message": str(error)}}))
    return error.exit_status


@contextlib.contextmanager
def _output_to_stderr() -> Iterator[None]:
    """Standard output is kept for the answer, whatever an env or a C library prints."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        if sys.platform in ("linux", "darwin"):
            import ctypes

            ctypes.CDLL(None).fflush(None)
        os.dup2(saved, 1)
        os.close(saved)
