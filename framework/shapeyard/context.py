"""What a piece of work runs with: its seed, its threads, its progress display and its cache."""

import os
import threading
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from shapeyard.errors import ConfigError
from shapeyard.threads import one_thread_by_environment

Item = TypeVar("Item")
Result = TypeVar("Result")
Arrays = dict[str, np.ndarray]

_worker = threading.local()


class Reporter:
    """Receives progress and remarks. This one drops them; the CLI's draws on standard error."""

    @contextmanager
    def task(self, label: str, total: int) -> Iterator[Callable[[], None]]:
        """Yield a function to call after each of `total` steps."""
        yield lambda: None

    def note(self, message: str) -> None:
        """Tell the user something that is not an error."""


class FeatureCache(Protocol):
    """Keeps the local features of images between runs."""

    def fetch(
        self, descriptor: object, pixels: np.ndarray, extract: Callable[[], Arrays]
    ) -> Arrays:
        """Return what `extract` would, for this descriptor on these pixels."""


@dataclass(frozen=True)
class Context:
    """Handed to everything that trains. Results depend on `seed`, and never on `jobs`."""

    seed: int = 0
    jobs: int = 1
    reporter: Reporter = field(default_factory=Reporter)
    cache: FeatureCache | None = None

    def rng(self, *purpose: object) -> np.random.Generator:
        """A generator fixed by the seed and `purpose`, whatever else has been drawn."""
        return np.random.default_rng([self.seed, zlib.crc32(repr(purpose).encode())])

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], label: str | None = None
    ) -> list[Result]:
        """Apply `function` on `jobs` threads, keeping order. A label shows a progress bar."""
        return list(self.stream(function, items, label))

    def stream(
        self, function: Callable[[Item], Result], items: Sequence[Item], label: str | None = None
    ) -> Iterator[Result]:
        """As `map`, but holding only a few results at a time."""
        nested = getattr(_worker, "busy", False)
        serial = nested or self.jobs == 1 or len(items) < 2
        results = map(function, items) if serial else self._on_threads(function, items)
        if label is None or nested:
            yield from results
            return
        with self.reporter.task(label, len(items)) as advance:
            for result in results:
                advance()
                yield result

    def _on_threads(
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[Result]:
        pool = ThreadPoolExecutor(self.jobs, initializer=_start_worker)
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > 4 * self.jobs:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    _worker.busy = True
    if not one_thread_by_environment():
        threadpool_limits(1, "openmp")  # OpenMP keeps its limit for each thread.


def resolve_jobs(jobs: int | None) -> int:
    """`None` means every core that this process may use."""
    if jobs is not None:
        if jobs < 1:
            raise ConfigError(f"jobs: should be 1 or more, not {jobs}")
        return jobs
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def single_threaded_libraries() -> Iterator[None]:
    """Hold BLAS, OpenMP and OpenCV to one thread, so that `jobs` alone says how many run."""
    import cv2

    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        cv2.setNumThreads(before)
