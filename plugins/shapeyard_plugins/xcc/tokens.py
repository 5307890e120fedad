"""The `shape-tokens` descriptor: connected pairs of line segments and ellipses."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from shapeyard.component import Parameters
from shapeyard.evidence import Panel
from shapeyard.interfaces import LocalDescriptor
from shapeyard.local import LocalFeatures, Metric
from shapeyard.scene import Scene
from shapeyard_plugins.xcc.edges import Chains, find_chains, smooth_gradient
from shapeyard_plugins.xcc.ellipses import EllipseLimits, find_ellipses
from shapeyard_plugins.xcc.lines import Segments, find_segments
from shapeyard_plugins.xcc.links import link_segments
from shapeyard_plugins.xcc.pairing import METRIC, describe_pairs, pair_ellipses
from shapeyard_plugins.xcc.sketches import draw_primitives, draw_tokens

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Pixels = Annotated[float, Field(ge=0.5, le=64)]

# The mean contrast, in grey levels, of an image whose thresholds are left as they are.
_USUAL_CONTRAST = 25.0
# A small image may be all object, so its cap is that of an image of this many pixels.
_LEAST_AREA = 64 * 64


class _Level(NamedTuple):
    """One smoothing level's primitives, in pixels `scale` times as large as the image's."""

    sigma: float
    scale: float
    gap: float
    chains: Chains
    segments: Segments
    usable: np.ndarray
    ellipses: np.ndarray
    ellipse_of_segment: np.ndarray


class ShapeTokens(LocalDescriptor):
    """Pairs of connected primitives, pooled over smoothing levels (Chia et al. 2010, section 2).

    The types are line-line, ellipse-line and ellipse-ellipse. "Level pixels" are those of the
    image after any halving.
    """

    class Params(Parameters):
        sigmas: tuple[Pixels, ...] = Field(
            (1.0, 2.0, 3.5), min_length=1, description="Gaussian smoothing of each level, pixels"
        )
        tolerances: tuple[Pixels, ...] = Field(
            (2.0, 3.0, 4.5), description="How far an edge may stray from its line, at each level"
        )
        gaps: tuple[Annotated[float, Field(ge=0, le=128)], ...] = Field(
            (4.0, 8.0, 12.0), description="The longest gap bridged at each level, pixels"
        )
        halve_at: float = Field(
            1.7, ge=1, description="A level's image is halved while its sigma is at least this"
        )
        colour: bool = Field(True, description="Take edges from the strongest of R, G and B")
        contrast: float = Field(
            30.0, gt=0, le=255, description="Canny's high threshold, as a step in grey levels"
        )
        hysteresis: float = Field(0.4, gt=0, le=1, description="The low threshold over the high")
        adaptation: float = Field(
            0.5, ge=0, le=1, description="Thresholds follow the mean contrast to this power"
        )
        min_chain: int = Field(8, ge=3, le=1000, description="The fewest edge points in a chain")
        min_length: float = Field(4.0, ge=1, description="The shortest line, level pixels")
        bridge_widths: tuple[Pixels, Pixels] = Field(
            (2.0, 6.0), description="Near and far width of the bridging trapezoid, level pixels"
        )
        hops: int = Field(2, ge=1, le=2, description="2 also pairs a neighbour's neighbours")
        max_density: float = Field(
            24.0, gt=0, description="The most line-line tokens for 1,000 level pixels"
        )
        ellipses: bool = Field(True, description="Find ellipses; false leaves line-line tokens")
        lines_on_ellipses: bool = Field(
            True, description="Segments that lie on an ellipse still make line-line tokens"
        )
        ellipse_tolerance: float = Field(
            0.7, gt=0, le=5, description="RMS distance from an ellipse of radius 20, level pixels"
        )
        min_support: float = Field(
            0.35, gt=0, le=1, description="The share of an ellipse's outline that must be seen"
        )
        min_arc: float = Field(
            30.0, ge=0, description="An ellipse with fewer pixels of edge must be nearly whole"
        )
        min_radius: float = Field(2.0, ge=1, description="The smallest semi-axis, level pixels")
        max_aspect: float = Field(5.0, ge=1, le=50, description="The flattest ellipse, a over b")
        eccentricity: float = Field(
            0.8, ge=0, le=1, description="An ellipse no more eccentric than this has no angle"
        )

        @model_validator(mode="after")
        def _one_value_a_level(self) -> Self:
            if not len(self.sigmas) == len(self.tolerances) == len(self.gaps):
                raise ValueError("sigmas, tolerances and gaps need one value for each level")
            return self

    params: Params

    @property
    def metric(self) -> Metric:
        return METRIC

    def extract(self, scene: Scene) -> LocalFeatures:
        parts = [
            describe_pairs(
                level.segments.ends,
                level.ellipses,
                self._pairs(level),
                level.scale,
                self.params.eccentricity,
            )
            for level in self._levels(scene)
        ]
        return LocalFeatures(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def sketch(self, axes: Axes, features: LocalFeatures, strengths: np.ndarray) -> None:
        draw_tokens(axes, features, strengths)

    def panels(self, scene: Scene) -> list[Panel]:
        panels = []
        for level in self._levels(scene):
            lines = (level.segments.ends[level.usable] + 0.5) * level.scale
            ellipses = level.ellipses.copy()
            ellipses[:, :2] += 0.5
            ellipses[:, :4] *= level.scale
            title = f"Sigma {level.sigma:g}: {len(lines)} lines, {len(ellipses)} ellipses"
            panels.append(
                Panel(title, partial(draw_primitives, lines=lines, ellipses=ellipses), scene)
            )
        return panels

    def _levels(self, scene: Scene) -> Iterator[_Level]:
        params = self.params
        source = scene if params.colour else Scene(scene.gray)
        traced: dict[float, Chains] = {}
        for sigma, tolerance, gap in zip(
            params.sigmas, params.tolerances, params.gaps, strict=True
        ):
            halvings = max(math.floor(math.log2(sigma / params.halve_at)) + 1, 0)
            scale = 2.0**halvings
            # Levels of one sigma share their edges, and only the first looks for ellipses.
            is_new = sigma not in traced
            if is_new:
                traced[sigma] = self._chains(source.octave(halvings).pixels, sigma / scale)
            chains = traced[sigma]
            segments = find_segments(chains, tolerance / scale)
            if params.ellipses and is_new:
                ellipses, _, owner = find_ellipses(chains, segments, self._limits(scale))
            else:
                ellipses, owner = np.empty((0, 5)), np.full(len(segments.ends), -1, np.int64)
            usable = segments.length >= params.min_length
            yield _Level(sigma, scale, gap / scale, chains, segments, usable, ellipses, owner)

    def _limits(self, scale: float) -> EllipseLimits:
        params = self.params
        return EllipseLimits(
            params.ellipse_tolerance,
            params.min_support,
            params.min_arc / scale,
            params.min_radius,
            params.max_aspect,
        )

    def _chains(self, pixels: np.ndarray, sigma: float) -> Chains:
        params = self.params
        gradient = smooth_gradient(pixels, sigma)
        # The floor keeps an almost blank image's noise from being raised into edges.
        liveliness = max(float(gradient.contrasts().mean()) / _USUAL_CONTRAST, 0.2)
        high = params.contrast * liveliness**params.adaptation
        return find_chains(gradient, params.hysteresis * high, high, params.min_chain)

    def _pairs(self, level: _Level) -> np.ndarray:
        """(P, 2) connected primitives, with ellipses numbered after segments."""
        params, segments, owner = self.params, level.segments, level.ellipse_of_segment
        links = link_segments(
            level.chains, segments, level.usable, level.gap, params.bridge_widths, params.hops
        )
        area = max(segments.of_pixel.size, _LEAST_AREA)
        most = math.ceil(params.max_density * area / 2000)
        if len(links) > most:
            boldness = segments.length * segments.contrast
            weaker = np.minimum(*boldness.take(links).T)
            links = links.take(np.sort(weaker.argpartition(-most)[-most:]), axis=0)
        if not len(level.ellipses):
            return links
        curved = pair_ellipses(links, owner)
        if not params.lines_on_ellipses:
            links = links[(owner[links] < 0).all(axis=1)]
        return np.concatenate([links, curved])
