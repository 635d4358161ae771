"""Progress and messages on standard error: a live bar in a terminal, plain lines elsewhere."""

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from rlrun.system.progress import PlainDisplay


class Display(PlainDisplay):
    def __init__(self) -> None:
        super().__init__()
        self.console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
        self._bar: Progress | None = None

    def say(self, text: str, warning: bool = False) -> None:
        self.console.print(text, style="yellow" if warning else None)

    def clear(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def _announce(self, done: int) -> None:
        if not self.console.is_interactive:
            super()._announce(done)
            return
        # No refresh thread: it would take the interpreter from the training loop at random moments.
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=None),
            TextColumn("{task.fields[status]}", markup=False),
            console=self.console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        )
        self._bar.add_task(self._task, total=self._total or None, completed=done, status="")
        self._bar.start()

    def _redraw(self, done: int, note: str) -> None:
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=done, status=self._status(note), refresh=True)
        else:
            super()._redraw(done, note)
