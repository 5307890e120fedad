"""The fifth kind of component: a data set format."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

from shapeyard.component import Component
from shapeyard.data.dataset import Dataset
from shapeyard.data.source import Source


class Reader(Component, ABC):
    """Reads one format, usually by filling a `shapeyard.data.collecting.Collector`.

    Of the readers that recognise a path, the one with the highest `priority` reads it.
    """

    priority: ClassVar[int] = 50

    @abstractmethod
    def recognises(self, source: Source) -> bool:
        """Whether the data looks like this format. Must be quick, and must not raise."""

    @abstractmethod
    def read(self, source: Source) -> Dataset:
        """All of the data, with its splits. Raises DataError if it cannot be read."""


class Writer(Reader):
    """A reader that can write its format too.

    `suffix` is the ending of a format that is one file, such as ".json"; None means a folder.
    """

    suffix: ClassVar[str | None] = None

    @abstractmethod
    def write(self, dataset: Dataset, target: Path) -> list[str]:
        """Write the file `target`, or fill that empty folder. Returns remarks on what was lost.

        `target` is renamed afterwards, within its folder. Every sample has a `size` and a distinct
        `image_id`, and `category_ids` covers every class. Samples with `scores` are predictions.
        """
