"""Where frames go: an mp4 file or a folder of PNG files, streamed to disk."""

import contextlib
import errno
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from rlrun.core.records import Array
from rlrun.runs.files import partial_beside, publish

_PIPE_BYTES = 1 << 20  # about a frame, so that drawing the next need not wait for the encoder


class FrameSink(ABC):
    def __init__(self) -> None:
        self.frames_written = 0
        self.path: Path | None = None  # set once the recording is whole

    def write(self, frame: Array) -> None:
        """`frame` is uint8 [height, width, 3], with even sides."""
        self._take(frame)
        self.frames_written += 1

    @abstractmethod
    def _take(self, frame: Array) -> None: ...

    def finish(self) -> None:  # noqa: B027
        pass

    def abandon(self) -> None:  # noqa: B027
        pass


class _PngFolder(FrameSink):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        folder.mkdir()

    def _take(self, frame: Array) -> None:
        Image.fromarray(frame).save(self._folder / f"{self.frames_written:06}.png", compress_level=1)


class _Mp4File(FrameSink):
    def __init__(self, path: Path, fps: float) -> None:
        super().__init__()
        self._path = path
        self._fps = fps
        self._ffmpeg: subprocess.Popen[bytes] | None = None

    def _take(self, frame: Array) -> None:
        self._ffmpeg = self._ffmpeg or self._start(frame)
        assert self._ffmpeg.stdin is not None
        try:
            self._ffmpeg.stdin.write(np.ascontiguousarray(frame).data)
        except BrokenPipeError:
            self.finish()
            raise

    def _start(self, frame: Array) -> subprocess.Popen[bytes]:
        from imageio_ffmpeg import get_ffmpeg_exe

        height, width, _ = frame.shape
        source = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {self._fps:.6f} -i -"
        target = "-c:v libx264 -preset ultrafast -crf 23 -pix_fmt yuv420p -movflags +faststart -f mp4"
        # If this process dies, ffmpeg sees the end of its input and exits. Ctrl-C must not reach it.
        return subprocess.Popen(
            [get_ffmpeg_exe(), "-loglevel", "error", *source.split(), *target.split(), f"file:{self._path}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
            pipesize=_PIPE_BYTES,
        )

    def finish(self) -> None:
        if self._ffmpeg:
            complaint = self._ffmpeg.communicate()[1].decode(errors="replace").strip()
            if "No space left" in complaint:
                raise OSError(errno.ENOSPC, complaint)
            if self._ffmpeg.returncode:
                raise OSError(f"ffmpeg ended with status {self._ffmpeg.returncode}. {complaint}".rstrip(". "))

    def abandon(self) -> None:
        if self._ffmpeg and self._ffmpeg.returncode is None:
            self._ffmpeg.kill()
            self._ffmpeg.communicate()


def with_kind(name: Path, kind: str) -> Path:
    """The name of a video that goes with another."""
    return name.with_stem(f"{name.stem}_{kind}") if kind else name


@contextlib.contextmanager
def open_video(names: list[Path], fps: float) -> Iterator[FrameSink]:
    """A recording that takes the first free name once it is whole. A name without .mp4 is a PNG folder."""
    with partial_beside(names[0]) as partial:
        sink = _Mp4File(partial, fps) if names[0].suffix == ".mp4" else _PngFolder(partial)
        try:
            yield sink
            sink.finish()
        finally:
            sink.abandon()
        sink.path = publish(partial, names)
