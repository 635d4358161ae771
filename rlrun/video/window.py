"""A live window in place of a video file."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator

from rlrun.core.errors import UsageError
from rlrun.core.records import Array
from rlrun.video.encoder import FrameSink


class WindowClosed(Exception):
    """The viewer has seen enough."""


def check_display() -> None:
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise UsageError("--watch needs a display, and DISPLAY is not set. Leave it out to write a video.")


class Window(FrameSink):
    def __init__(self, title: str, fps: float) -> None:
        super().__init__()
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
        import pygame

        self._pygame = pygame
        self._fps = fps
        self._clock = pygame.time.Clock()
        self._screen: pygame.Surface | None = None
        try:
            pygame.display.init()
        except pygame.error as error:
            raise UsageError(f"--watch cannot open a window: {error}.") from error
        # SDL falls back on these when it cannot reach the display, and would show nothing.
        if pygame.display.get_driver() in ("offscreen", "dummy"):
            raise UsageError("--watch cannot reach the display. Leave it out to write a video.")
        pygame.display.set_caption(title)

    def __enter__(self) -> Window:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pygame.display.quit()

    @contextlib.contextmanager
    def showing(self) -> Iterator[FrameSink]:
        self.frames_written = 0
        yield self

    def _take(self, frame: Array) -> None:
        pygame = self._pygame
        size = frame.shape[1], frame.shape[0]
        self._screen = self._screen or pygame.display.set_mode(size)
        self._screen.blit(pygame.image.frombuffer(frame.tobytes(), size, "RGB"), (0, 0))
        pygame.display.flip()
        for event in pygame.event.get():
            if event.type == pygame.QUIT or (
                event.type == pygame.KEYDOWN and event.key in (pygame.K_ESCAPE, pygame.K_q)
            ):
                raise WindowClosed
        self._clock.tick(self._fps)
