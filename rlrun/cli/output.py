"""Runs a command's body, and turns its result or its error into output and an exit status."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TextIO

from rich.console import Console

import rlrun
from rlrun.cli.display import Display
from rlrun.core.errors import RlrunError, UsageError
from rlrun.system.stopping import StopSignals
from rlrun.system.torch_setup import prepare_process

if TYPE_CHECKING:
    from rlrun.context import Context


@dataclass(frozen=True)
class Answer:
    document: dict[str, Any]
    show: Callable[[Console], None]
    exit_status: int = 0


def answer(body: Callable[[Context], Answer], as_json: bool, debug: bool, trust: bool) -> int:
    # These bring in all configs, which --help does without.
    from rlrun.config.trust import Trust
    from rlrun.context import Context

    prepare_process()
    with _output_to_stderr() as out:
        try:
            with StopSignals().installed() as signals, Display().shown() as display:
                result = body(
                    Context(["rlrun", *sys.argv[1:]], display, signals, rlrun.IMPORTED_AT, Trust(trust))
                )
        except (Exception, SystemExit) as error:
            if debug or not isinstance(error, RlrunError | MemoryError):
                traceback.print_exc()
            return report_error(error, as_json, out)
        if as_json:
            print(json.dumps(result.document, allow_nan=False), file=out)
        else:
            result.show(Console(file=out, highlight=False, markup=False, emoji=False, soft_wrap=True))
    return result.exit_status


def report_error(error: BaseException, as_json: bool, out: TextIO | None = None) -> int:
    if isinstance(error, MemoryError):
        error = UsageError(f"This needs more memory than there is. {error}".strip())
    if not isinstance(error, RlrunError):
        error = RlrunError(f"{type(error).__name__}: {error}")
    print(f"{'' if error.kind == 'stopped' else 'Error: '}{error}", file=sys.stderr)
    if as_json:
        print(json.dumps({"error": {"kind": error.kind, "message": str(error)}}), file=out)
    return error.exit_status


@contextlib.contextmanager
def _output_to_stderr() -> Iterator[TextIO]:
    """Standard output is kept for the answer, whatever an env or a C library prints."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        # A name that the terminal's encoding lacks must not cost the answer of a finished run.
        with (
            open(saved, "w", encoding=sys.stdout.encoding, errors="backslashreplace", closefd=False) as out,
            contextlib.redirect_stdout(sys.stderr),
        ):
            yield out
    finally:
        sys.stdout.flush()
        if sys.platform in ("linux", "darwin"):
            import ctypes

            ctypes.CDLL(None).fflush(None)
        os.dup2(saved, 1)
        os.close(saved)
