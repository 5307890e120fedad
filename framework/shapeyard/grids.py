"""Many regularly spaced windows, held as a small table and not as boxes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Grids:
    """Lattices of windows, usually one for each window size.

    `table` is (G, 8) float64. A row is x0, y0 (the first window's top left corner), the window's
    width and height, step_x, step_y, nx, ny. Windows are numbered grid after grid, and row by
    row within a grid. They may overhang the image.
    """

    table: np.ndarray

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def starts(self) -> np.ndarray:
        """(G + 1,) int64: the number of each grid's first window, then the total."""
        starts = np.zeros(len(self.table) + 1, np.int64)
        np.cumsum(self.table[:, 6] * self.table[:, 7], out=starts[1:], dtype=np.int64)
        return starts

    @property
    def windows(self) -> int:
        return int(self.starts[-1])

    def boxes(self, numbers: np.ndarray | None = None) -> np.ndarray:
        """(N, 4) boxes of the windows with these numbers, or of all."""
        if numbers is None:
            numbers = np.arange(self.windows)
        grid = np.searchsorted(self.starts, numbers, side="right") - 1
        rows = self.table[grid]
        down, across = np.divmod(numbers - self.starts[grid], rows[:, 6])
        boxes = np.empty((len(numbers), 4))
        boxes[:, 0] = rows[:, 0] + across * rows[:, 4]
        boxes[:, 1] = rows[:, 1] + down * rows[:, 5]
        boxes[:, 2:] = boxes[:, :2] + rows[:, 2:4]
        return boxes

    def chunks(self, limit: int) -> Iterator["Grids"]:
        """The same windows in the same order, about `limit` at a time, cut between rows."""
        if self.windows <= limit:
            yield self
            return
        held: list[tuple[float, ...]] = []
        room = limit
        for x0, y0, width, height, step_x, step_y, nx, ny in self.table.tolist():
            done = 0
            while done < ny:
                if held and room < nx * min(ny - done, max(limit // nx, 1)):
                    yield Grids(np.array(held))
                    held, room = [], limit
                rows = min(ny - done, max(room // nx, 1))
                held.append((x0, y0 + done * step_y, width, height, step_x, step_y, nx, rows))
                done += rows
                room -= nx * rows
        yield Grids(np.array(held))
