"""JSON and plain arrays in one checksummed blob: what the cache holds and what workers exchange."""

import io
import json
import zlib
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np

from shapeyard.context import Arrays


@dataclass(frozen=True)
class Packet:
    header: dict[str, Any]
    arrays: Arrays = field(default_factory=dict)

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        members: dict[str, Any] = {f"array.{name}": array for name, array in self.arrays.items()}
        header = np.frombuffer(json.dumps(self.header).encode(), np.uint8)
        np.savez(buffer, header=header, **members)
        return zlib.crc32(buffer.getbuffer()).to_bytes(4) + buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Packet":
        if len(content) <= 4 or zlib.crc32(content[4:]).to_bytes(4) != content[:4]:
            raise ValueError("the packet is damaged")
        with np.load(io.BytesIO(content[4:]), allow_pickle=False) as archive:
            members = dict(archive)
        header = json.loads(members.pop("header").tobytes())
        return cls(header, {name.removeprefix("array."): item for name, item in members.items()})

    def send(self, pipe: IO[bytes]) -> None:
        content = self.to_bytes()
        pipe.write(len(content).to_bytes(8) + content)
        pipe.flush()

    @classmethod
    def receive(cls, pipe: IO[bytes]) -> "Packet | None":
        """The next packet, or None if the other end has gone."""
        length = int.from_bytes(pipe.read(8))
        content = pipe.read(length)
        return cls.from_bytes(content) if 0 < length == len(content) else None
