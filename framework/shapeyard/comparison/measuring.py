"""Times and memory that neither compiling nor the cache distorts. For one thread only."""

import ctypes
import gc
import hashlib
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numba.core import event

from shapeyard.comparison.cache import Cache, key_of
from shapeyard.comparison.packets import Packet
from shapeyard.comparison.versions import named_files
from shapeyard.context import Arrays

_warmed: set[type] = set()


class Clock(event.Listener):
    """Wall time that stands still while numba compiles or loads a kernel, and can be corrected."""

    def __init__(self) -> None:
        self.correction = 0.0
        self._depth, self._stopped_at = 0, 0.0
        event.register("numba:compiler_lock", self)

    def now(self) -> float:
        return time.perf_counter() + self.correction

    def set(self, reading: float) -> None:
        self.correction = reading - time.perf_counter()

    def on_start(self, event: Any) -> None:
        if not self._depth:
            self._stopped_at = self.now()
        self._depth += 1

    def on_end(self, event: Any) -> None:
        self._depth -= 1
        if not self._depth:
            self.set(self._stopped_at)


def _digest(array: np.ndarray) -> list[Any]:
    content = hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()
    return [array.dtype.str, array.shape, content]


class TimedFeatureCache:
    """A `FeatureCache` for which `clock` moves on by the extraction's own time, hit or miss.

    `code_of` gives the version of a descriptor class's code.
    """

    def __init__(self, cache: Cache, clock: Clock, code_of: Callable[[type], Any]) -> None:
        self.cache, self.clock, self.code_of = cache, clock, code_of
        self.extracted = self.reused = 0

    def fetch(self, descriptor: Any, pixels: np.ndarray, extract: Callable[[], Arrays]) -> Arrays:
        start, before = self.clock.now(), self.extracted
        kind = type(descriptor)
        fitted = {name: _digest(array) for name, array in descriptor.arrays.items()}
        params = descriptor.params.model_dump(mode="json")
        identity = (kind.__module__, kind.__qualname__, params, named_files(params))

        def timed() -> Packet:
            if kind not in _warmed:
                # The stored time is charged to every later run, so it must be a warm one.
                _warmed.add(kind)
                extract()
            began = self.clock.now()
            arrays = extract()
            self.extracted += 1
            return Packet({"seconds": self.clock.now() - began}, arrays)

        key = key_of("features", identity, fitted, self.code_of(kind), _digest(pixels))
        packet = self.cache.remember(key, timed)
        self.reused += self.extracted == before
        self.clock.set(start + packet.header["seconds"])
        return packet.arrays


@dataclass
class Peak:
    """The most resident memory, in bytes, beyond what the process held at the start."""

    bytes: int = 0


@contextmanager
def peak_memory() -> Iterator[Peak]:
    """Measure a block. Linux keeps the exact peak; elsewhere it is sampled every 10 ms."""
    gc.collect()
    if sys.platform == "linux":
        # Otherwise the block could reuse, unseen, what earlier work has freed.
        with suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)
    process, peak, done = psutil.Process(), Peak(), threading.Event()
    start = process.memory_info().rss

    def sample() -> None:
        while not done.wait(0.01):
            peak.bytes = max(peak.bytes, process.memory_info().rss - start)

    exact = _reset_high_water_mark()
    if not exact:
        threading.Thread(target=sample, daemon=True).start()
    try:
        yield peak
    finally:
        done.set()
    if exact:
        kilobytes = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
        peak.bytes = max(int(kilobytes) * 1024 - start, 0)


def _reset_high_water_mark() -> bool:
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return False
    return True
