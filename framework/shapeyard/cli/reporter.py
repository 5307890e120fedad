"""Progress and remarks on standard error."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from shapeyard.context import Reporter

if TYPE_CHECKING:
    from rich.progress import Progress

SECONDS_BETWEEN_LINES = 5.0


class TerminalReporter(Reporter):
    """Bars on a terminal; in a log, a line every few seconds of a long task.

    Tasks may be nested, and come from several threads.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._bars: Progress | None = None

    def note(self, message: str) -> None:
        # While bars are shown, rich has replaced sys.stderr with a stream that prints above them.
        sys.stderr.write(f"{message}\n")

    @contextmanager
    def task(self, label: str, total: int) -> Iterator[Callable[[], None]]:
        if total < 2 or not (self._bars or sys.stderr.isatty()):
            yield self._line_writer(label, total)
            return
        with self._lock:
            bars = self._bars = self._bars or _start_bars()
            bar = bars.add_task(label, total=total)
        try:
            yield lambda: bars.advance(bar)
        finally:
            with self._lock:
                bars.remove_task(bar)
                if not bars.tasks:
                    bars.stop()
                    self._bars = None

    def _line_writer(self, label: str, total: int) -> Callable[[], None]:
        done, last = 0, time.monotonic()

        def advance() -> None:
            nonlocal done, last
            done += 1
            if time.monotonic() - last > SECONDS_BETWEEN_LINES:
                last = time.monotonic()
                self.note(f"{label}: {done}/{total}")

        return advance


def _start_bars() -> Progress:
    from rich import progress
    from rich.console import Console

    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
    bars.start()
    return bars
