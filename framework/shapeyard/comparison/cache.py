"""A folder of features and finished runs, keyed by content, within a size cap."""

import hashlib
import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from shapeyard.comparison.packets import Packet
from shapeyard.errors import ShapeyardError
from shapeyard.files import atomic_write

CACHE_VARIABLE = "SHAPEYARD_CACHE"
DEFAULT_GIGABYTES = 5.0
_ENTRY = re.compile(r"[0-9a-f]{32}\.entry")
_LITTER = re.compile(r"[0-9a-f]{32}\.lock|\.[0-9a-f]{32}\.partial")
_LITTER_SECONDS = 3600
_STALLED_SECONDS = 120


def key_of(*parts: Any) -> str:
    """A hash of plain data."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


class Cache:
    """Processes may share one. The least recently used entries go first.

    A damaged entry is a miss, and a folder that cannot be written keeps nothing.
    """

    def __init__(self, folder: Path | None = None, gigabytes: float = DEFAULT_GIGABYTES) -> None:
        self.folder = Path(folder or os.environ.get(CACHE_VARIABLE) or user_cache_path("shapeyard"))
        self.capacity = int(gigabytes * 1e9)
        self._entries = self.folder / "comparisons"
        self._written = 0

    def get(self, key: str) -> Packet | None:
        if not self.capacity:
            return None
        path = self._entries / f"{key}.entry"
        try:
            packet = Packet.from_bytes(path.read_bytes())
        except (OSError, ValueError):
            return None
        with suppress(OSError):
            os.utime(path)
        return packet

    def put(self, key: str, packet: Packet) -> None:
        content = packet.to_bytes()
        if len(content) > self.capacity:
            return
        with suppress(OSError, ShapeyardError):
            self._entries.mkdir(parents=True, exist_ok=True)
            with atomic_write(self._entries / f"{key}.entry") as file:
                file.write(content)
        self._written += len(content)
        if self._written > self.capacity / 50:
            self.trim()

    def remember(self, key: str, compute: Callable[[], Packet]) -> Packet:
        """The entry, computed once even if several processes ask at the same moment."""
        packet = self.get(key)
        if packet is None:
            with self._turn(key):
                packet = self.get(key)
                if packet is None:
                    packet = compute()
                    self.put(key, packet)
        return packet

    @contextmanager
    def _turn(self, key: str) -> Iterator[None]:
        path = self._entries / f"{key}.lock"
        with ExitStack() as stack:
            # Without the lock, the worst that happens is work done twice.
            with suppress(OSError, NotImplementedError):
                if self.capacity:
                    self._entries.mkdir(parents=True, exist_ok=True)
                    stack.enter_context(FileLock(path).acquire(_STALLED_SECONDS, 0.005))
            yield
        with suppress(OSError):
            path.unlink()

    def trim(self) -> None:
        """Delete entries until the rest fit the cap. No other file is touched."""
        self._written = 0
        if not self.capacity:
            return
        entries = []
        for path in self._entries.glob("*"):
            with suppress(OSError):
                stat = path.stat()
                if _ENTRY.fullmatch(path.name):
                    entries.append((stat.st_mtime_ns, stat.st_size, path))
                elif _LITTER.fullmatch(path.name) and time.time() - stat.st_mtime > _LITTER_SECONDS:
                    path.unlink()
        total = 0
        for _, size, path in sorted(entries, reverse=True):
            total += size
            if total > self.capacity:
                with suppress(OSError):
                    path.unlink()
