"""The process that does runs: jobs come on standard input; progress and results go back."""

import itertools
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from shapeyard.comparison.jobs import Job
from shapeyard.comparison.packets import Packet
from shapeyard.context import Reporter

_STEPS_SHOWN = 20


class PipeReporter(Reporter):
    """Passes progress to the parent, in few enough messages not to show in a timing."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe, self._numbers = pipe, itertools.count()

    def _send(self, event: str, **details: Any) -> None:
        Packet({"event": event, **details}).send(self._pipe)

    @contextmanager
    def task(self, label: str, total: int) -> Iterator[Callable[[], None]]:
        number, done = next(self._numbers), itertools.count(1)
        stride = max(total // _STEPS_SHOWN, 1)

        def advance() -> None:
            if next(done) % stride == 0:
                self._send("advance", task=number, steps=stride)

        self._send("start", task=number, label=label, total=total)
        try:
            yield advance
        finally:
            self._send("end", task=number)

    def note(self, message: str) -> None:
        self._send("note", message=message)


def main() -> None:
    # What a plugin prints or reads must not touch the pipes.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    jobs: queue.Queue[Packet] = queue.Queue()

    def listen() -> None:
        while (packet := Packet.receive(requests)) is not None:
            jobs.put(packet)
        os._exit(0)  # The parent has gone, perhaps killed; do not outlive it.

    threading.Thread(target=listen, daemon=True).start()
    from shapeyard.comparison.running import Runner

    runner = Runner()
    while True:
        result = runner.run(Job(**jobs.get().header), PipeReporter(replies))
        sys.stdout.flush()
        result.send(replies)


if __name__ == "__main__":
    main()
