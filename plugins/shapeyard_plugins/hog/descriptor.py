"""The `hog` descriptor."""

from functools import cached_property, partial
from typing import Literal

import numpy as np
from pydantic import Field

from shapeyard import boxes as geometry
from shapeyard.component import Parameters
from shapeyard.context import Context
from shapeyard.evidence import Evidence, Panel
from shapeyard.examples import TrainingSet
from shapeyard.grids import Grids
from shapeyard.interfaces import WindowDescriptor
from shapeyard.scene import Scene
from shapeyard_plugins.hog.glyphs import draw_glyphs
from shapeyard_plugins.hog.kernels import Layout, scan
from shapeyard_plugins.hog.pyramid import Pyramid, pyramid_of

Prepared = tuple[Pyramid, Pyramid]

_MOST_CELLS = 4096
_MEAN_CHANNELS = {"none": 0, "intensity": 1, "colour": 5}
_NO_WEIGHTS = np.empty((0, 0), np.float32)
_WINDOWS_DRAWN = 3
_ONLY_CROPS = 0.9


class Hog(WindowDescriptor):
    """Histograms of oriented gradients (Dalal and Triggs 2005), with the channels of Felzenszwalb,
    Girshick, McAllester and Ramanan 2010.

    Any window is resampled to one layout of cells. A row reshapes to (rows, columns, channels).
    The channels are the unsigned orientations, the signed ones, four energies, then the means.
    Cells beyond the image's edge are zero, and the edge itself makes no gradient.
    """

    class Params(Parameters):
        cells: int = Field(
            64, ge=1, le=_MOST_CELLS, description="About how many cells a window has"
        )
        aspect: float | None = Field(
            None, gt=0, description="Cells across over cells down; null takes the boxes' median"
        )
        cell_size: int = Field(6, ge=2, le=32, description="A cell's side once resampled, pixels")
        context: int = Field(
            0, ge=0, le=8, description="Cells of margin; none if trained on tight crops alone"
        )
        orientations: int = Field(9, ge=2, le=32, description="Bins in half a turn")
        signed: bool = Field(True, description="Add bins that tell dark-to-light from the reverse")
        energy: bool = Field(True, description="Add each cell's contrast against its four blocks")
        colour: bool = Field(False, description="Take the gradient of the strongest of R, G and B")
        means: Literal["none", "intensity", "colour"] = Field(
            "none", description="Add each cell's mean intensity, or that and four opponent colours"
        )
        noise: float = Field(
            0.5, ge=0, le=255, description="Gradients under this many gray levels are played down"
        )
        substeps: int = Field(
            1, ge=1, le=4, description="Window steps in a cell; a scan costs the square of this"
        )

    params: Params

    def fit(self, training: TrainingSet, context: Context) -> None:
        cells, aspect = self.params.cells, self.params.aspect
        if aspect is None:
            sizes = geometry.sizes(training.boxes)
            aspect = float(np.median(sizes[:, 0] / sizes[:, 1]))
        short = max(round((cells / max(aspect, 1 / aspect)) ** 0.5), 1)
        long = min(round((cells * max(aspect, 1 / aspect)) ** 0.5), cells)
        self.arrays["cells"] = np.array([long, short] if aspect > 1 else [short, long], np.int64)
        if self.params.context and training.tight_share >= _ONLY_CROPS:
            # A margin could only learn the edge of the crop, which no scene has.
            self.arrays["cropped"] = np.array(True)

    def check_arrays(self) -> None:
        cells = self.expect("cells", np.int64, (2,), 1, self.params.cells)
        self.expect("cells", np.int64, (2,), 1, 4 * self.params.cells // int(cells.min()))

    @cached_property
    def layout(self) -> Layout:
        params, (across, down) = self.params, self.arrays["cells"].tolist()
        means = _MEAN_CHANNELS[params.means]
        margin = 0 if "cropped" in self.arrays else params.context
        return Layout(
            columns=across + 2 * margin,
            rows=down + 2 * margin,
            context=margin,
            cell_size=params.cell_size,
            orientations=params.orientations,
            signed=params.signed,
            energy=params.energy,
            means=means,
            channels=params.orientations * (3 if params.signed else 1) + 4 * params.energy + means,
            noise=float(params.noise),
        )

    @property
    def width(self) -> int:
        return self.layout.rows * self.layout.columns * self.layout.channels

    def stride(self) -> tuple[float, float]:
        across, down = self.arrays["cells"].tolist()
        return 1 / (across * self.params.substeps), 1 / (down * self.params.substeps)

    def cost(self) -> float:
        return 3e-9 * self.params.cell_size**2 + 3e-10 * self.params.cells * 31

    def prepare(self, scene: Scene) -> Prepared:
        edges = pyramid_of(scene, self.params.colour)
        if self.params.means == "none":
            return edges, edges
        return edges, pyramid_of(scene, self.params.means == "colour")

    def describe(self, prepared: Prepared, boxes: np.ndarray) -> np.ndarray:
        lattices = np.ones((len(boxes), 9))
        lattices[:, :2], lattices[:, 2:4] = boxes[:, :2], geometry.sizes(boxes)
        lattices[:, 6] = np.arange(len(boxes))
        return self._scan(prepared, lattices, len(boxes), _NO_WEIGHTS)

    def describe_grids(self, prepared: Prepared, grids: Grids) -> np.ndarray:
        lattices = self._lattices(grids)
        if lattices is None:
            return self.describe(prepared, grids.boxes())
        return self._scan(prepared, lattices, grids.windows, _NO_WEIGHTS)

    def correlate(self, prepared: Prepared, grids: Grids, weights: np.ndarray) -> np.ndarray | None:
        lattices = self._lattices(grids)
        if lattices is None or not len(weights):
            return None
        if weights.shape[1] != self.width:
            raise ValueError(f"weights have {weights.shape[1]} columns, not {self.width}")
        # A copy has one layout and is writable, so the kernel is compiled once.
        weights = np.array(weights, np.float32, order="C")
        return self._scan(prepared, lattices, grids.windows, weights)

    def panels(self, prepared: Prepared, evidence: Evidence) -> list[Panel]:
        boxes = evidence.boxes[:_WINDOWS_DRAWN]
        if not len(boxes):
            return []
        grown = (self.layout.columns, self.layout.rows) / self.arrays["cells"]
        boxes = geometry.from_centres(geometry.centres(boxes), geometry.sizes(boxes) * grown)
        pictures = [("HOG cells", evidence.rows, "black")]
        if evidence.shares is not None:
            pictures.append(("Edges that raise the score", evidence.shares, "tab:red"))
        panels = []
        for title, rows, colour in pictures:
            strengths = self._by_direction(rows[:_WINDOWS_DRAWN])
            draw = partial(draw_glyphs, boxes=boxes, strengths=strengths, colour=colour)
            panels.append(Panel(title, draw, evidence.scene))
        return panels

    def _by_direction(self, rows: np.ndarray) -> np.ndarray:
        """(N, rows, columns, orientations), with signed channels added to their unsigned ones."""
        layout, sets = self.layout, 3 if self.params.signed else 1
        cells = rows.reshape(-1, layout.rows, layout.columns, layout.channels)
        oriented = cells[..., : sets * layout.orientations]
        return oriented.reshape(*cells.shape[:3], sets, -1).sum(axis=3)

    def _lattices(self, grids: Grids) -> np.ndarray | None:
        """The grids as `scan` takes them, or None if their steps are not `stride`."""
        table, parts = grids.table, self.params.substeps
        wanted = table[:, 2:4] * self.stride()
        if (np.abs(table[:, 4:6] - wanted) * (table[:, 6:] - 1) > 1e-4 * wanted).any():
            return None
        lattices = np.empty((parts, parts, len(table), 9))
        for down, across in np.ndindex(parts, parts):
            part = lattices[down, across]
            part[:, :2] = table[:, :2] + wanted * (across, down)
            part[:, 2:4] = table[:, 2:4]
            part[:, 4:6] = np.ceil((table[:, 6:] - (across, down)) / parts)
            part[:, 6] = grids.starts[:-1] + down * table[:, 6] + across
            part[:, 7], part[:, 8] = parts, parts * table[:, 6]
        return lattices.reshape(-1, 9)

    def _scan(
        self, prepared: Prepared, lattices: np.ndarray, windows: int, weights: np.ndarray
    ) -> np.ndarray:
        if not np.isfinite(lattices).all():
            raise ValueError("windows must have finite corners")
        out = np.empty((windows, len(weights) or self.width), np.float32)
        scan(*prepared, lattices, self.layout, weights, out)
        return out
