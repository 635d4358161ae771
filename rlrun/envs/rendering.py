"""Gets frames from an env: an OpenGL back end for MuJoCo, and whatever `render()` gives as uint8 RGB."""

import functools
import os
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from rlrun.core.errors import EnvError
from rlrun.core.records import Array

_BACK_ENDS = ("egl", "osmesa")  # the first can use a GPU
_PROBE = "import mujoco; context = mujoco.GLContext(8, 8); context.make_current(); context.free()"
_PROBE_SECONDS = 60
_BRIGHTEST_FRACTION = 1.5  # floats that go from 0 to 1 may overshoot


class NoFrames(EnvError):
    """An env cannot be recorded. The message is one line."""


def made_to_render(make: Callable[..., Any], kwargs: dict[str, Any]) -> Any:
    """`make(**kwargs)` in the mode rgb_array, whether or not the env takes that as an argument."""
    try:
        return make(**kwargs | {"render_mode": "rgb_array"})
    except TypeError as error:
        if "render_mode" not in str(error):
            raise
    env = make(**kwargs)
    getattr(env, "unwrapped", env).render_mode = "rgb_array"
    return env


def follow_the_body(env: Any, kwargs: dict[str, Any]) -> None:
    """Gymnasium 1.4 leaves the camera of its MuJoCo envs standing, and a body that runs is soon gone."""
    # With a render_mode of the user's, the frames may be observations.
    is_chosen = any("camera" in name or name == "render_mode" for name in kwargs)
    if type(env).__module__.startswith("gymnasium.envs.mujoco") and not is_chosen:
        cameras = [env.model.camera(each).name for each in range(env.model.ncam)]
        if "track" in cameras:
            env.mujoco_renderer.camera_id = cameras.index("track")


def choose_mujoco_back_end() -> None:
    """Without a display, MuJoCo's default back end aborts the process. A user's own MUJOCO_GL stands."""
    if sys.platform != "linux" or any(map(os.environ.get, ("MUJOCO_GL", "DISPLAY", "WAYLAND_DISPLAY"))):
        return
    if not (back_end := next(filter(_works, _BACK_ENDS), None)):
        raise NoFrames(
            "MuJoCo needs a display or an off-screen OpenGL library. "
            "On Debian and Ubuntu: apt install libosmesa6"
        )
    os.environ["MUJOCO_GL"] = back_end


@functools.cache
def _works(back_end: str) -> bool:
    """Tried in another process: a back end that fails leaves PyOpenGL unable to load a second one."""
    command, environment = [sys.executable, "-P", "-c", _PROBE], {**os.environ, "MUJOCO_GL": back_end}
    try:
        return not subprocess.run(
            command, env=environment, capture_output=True, timeout=_PROBE_SECONDS
        ).returncode
    except subprocess.TimeoutExpired:
        return False


class FrameReader:
    """Turns one env's frames into uint8 [height, width, 3]."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._brightest = 0.0  # of all frames so far, so that a dark one is not taken for another scale

    def read(self, rendered: Any) -> Array:
        frame = np.asarray(rendered)
        if frame.ndim == 3 and frame.shape[0] in (1, 3, 4) and frame.shape[2] not in (1, 3, 4):
            frame = frame.transpose(1, 2, 0)
        if frame.ndim == 2:
            frame = frame[:, :, None]
        if frame.ndim != 3 or frame.shape[2] == 2 or frame.dtype.kind not in "biuf" or not frame.size:
            found = f"an array of shape {frame.shape}" if frame.ndim else repr(rendered)[:40]
            raise NoFrames(f"The render() of {self._label} gave {found}, not a [height, width, 3] array.")
        frame = frame.repeat(3, 2) if frame.shape[2] == 1 else frame[:, :, :3]
        if frame.dtype.kind in "bf":
            frame = np.nan_to_num(frame.astype(np.float32))
            self._brightest = max(self._brightest, float(frame.max()))
            frame = np.rint(frame * (255 if self._brightest <= _BRIGHTEST_FRACTION else 1))
        return frame if frame.dtype == np.uint8 else frame.clip(0, np.int64(255)).astype(np.uint8)
