"""Progress and remarks on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from shapeyard.context import Reporter

SECONDS_BETWEEN_LINES = 5.0


class TerminalReporter(Reporter):
    """Bars on a terminal; in a log, a line every few seconds of a long task."""

    def note(self, message: str) -> None:
        print(message, file=sys.stderr)

    @contextmanager
    def task(self, label: str, total: int) -> Iterator[Callable[[], None]]:
        if not sys.stderr.isatty() or total < 2:
            yield self._line_writer(label, total)
            return
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        console = Console(stderr=True)
        with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bars:
            bar = bars.add_task(escape(label), total=total)
            yield lambda: bars.advance(bar)

    def _line_writer(self, label: str, total: int) -> Callable[[], None]:
        done, last = 0, time.monotonic()

        def advance() -> None:
            nonlocal done, last
            done += 1
            if time.monotonic() - last > SECONDS_BETWEEN_LINES:
                last = time.monotonic()
                self.note(f"{label}: {done}/{total}")

        return advance
