"""The script that ViZDoom runs in place of its engine: `launcher.py NOTE ENGINE ARGUMENTS...`.

Left alone, an engine writes into the current folder, ends on a Ctrl-C meant for its parent, and
lives on when that parent is killed. This sets those three right, then becomes the engine.
"""

import os
import sys

_PR_SET_PDEATHSIG = 1
_SIGKILL = 9


def _launch(note: str, command: list[str]) -> None:
    # pathlib alone would double this script's start-up time.
    with open(note, "w") as file:  # noqa: PTH123
        file.write(" ".join([str(os.getpid()), *command]))
    os.chdir(note.rpartition("/")[0])
    os.setsid()
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, _SIGKILL)
    os.execv(command[0], command)


if __name__ == "__main__":
    _launch(sys.argv[1], sys.argv[2:])
