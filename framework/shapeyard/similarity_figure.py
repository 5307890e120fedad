"""The picture that `shapeyard similarity` writes: a map of images, and histograms of proximity."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.offsetbox import AnnotationBbox, OffsetImage

from shapeyard.files import atomic_write
from shapeyard.similarity import Similarity

MOST_NAMED = 10
SPACING = 0.075  # the least distance between two thumbnails, as a share of the map


def save_figure(similarity: Similarity, path: Path) -> None:
    """Write the picture, in the format that the path's suffix names."""
    palette = colormaps["tab10" if len(similarity.classes) <= MOST_NAMED else "tab20"]
    colours = palette(np.arange(len(similarity.classes)) % palette.N)
    with rc_context({"text.parse_math": False, "axes.titlesize": 11}):
        figure = Figure((14, 8.4), dpi=100, layout="constrained")
        left, right = figure.subplots(1, 2, width_ratios=(3, 2))
        _draw_map(left, similarity, colours)
        _draw_histograms(right, similarity, colours)
        with atomic_write(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower())


def _draw_map(axes: Axes, similarity: Similarity, colours: np.ndarray) -> None:
    """Every image is a dot, and those that have room get a thumbnail."""
    places, kept = similarity.layout()
    places = places - (places.max(axis=0) + places.min(axis=0)) / 2
    places /= max(np.ptp(places), 1e-12)
    own = colours[similarity.labels]
    axes.scatter(places[:, 0], places[:, 1], c=own, s=22)
    shown: list[int] = []
    for index in np.random.default_rng(0).permutation(len(places)).tolist():
        if (np.abs(places[shown] - places[index]).max(axis=1) > SPACING).all():
            shown.append(index)
            picture = OffsetImage(similarity.thumbnails[index], zoom=0.48)
            frame = {"edgecolor": own[index], "linewidth": 2}
            axes.add_artist(AnnotationBbox(picture, places[index], pad=0.08, bboxprops=frame))
    axes.set(xlim=(-0.56, 0.56), ylim=(-0.56, 0.56), xticks=[], yticks=[], aspect="equal")
    axes.set_title(f"Near images are alike (multidimensional scaling, {kept:.0%} of the variance)")


def _draw_histograms(axes: Axes, similarity: Similarity, colours: np.ndarray) -> None:
    between = similarity.between()
    edges = np.histogram_bin_edges(np.r_[similarity.within(), between].astype(float), 30).tolist()
    groups = [("within a class", similarity.within(), "tab:blue")]
    if len(similarity.classes) <= MOST_NAMED:
        groups = [
            (f"within {name[:40]}", similarity.within(label), colours[label])
            for label, name in enumerate(similarity.classes)
        ]
    if len(between):
        label = f"between classes (mean {between.mean():.2f})"
        axes.hist(between, edges, density=True, color="0.8", label=label)
    for name, values, colour in groups:
        if len(values):
            label = f"{name} (mean {values.mean():.2f})"
            axes.hist(values, edges, density=True, histtype="step", color=colour, lw=2, label=label)
    axes.set(title="Proximity of pairs of images", xlabel="Normalised inner product")
    axes.set(ylabel="Density of pairs")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
