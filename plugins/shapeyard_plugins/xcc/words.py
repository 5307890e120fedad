"""Candidate words, by clustering on appearance and then on place (Chia et al. 2010, section 3)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shapeyard.context import Context
from shapeyard.jit import kernel
from shapeyard.local import LocalFeatures, Metric
from shapeyard_plugins.xcc.responses import Words, distances, medoids, tabulate

_MEDOID_ROUNDS = 3
_SHIFT_ROUNDS = 20
# A cluster of one has no spread. Radii are kept to this share of the bandwidth, or more...
_LEAST_RADIUS = 0.5
# ...and allowances to this share of the largest distance.
_LEAST_ALLOWANCE = 0.01


class Candidates(NamedTuple):
    """Words, and the paper's score of each."""

    words: Words
    scores: np.ndarray


@dataclass(frozen=True)
class Clustering:
    """Finds candidates among features that are normalised to their boxes, and shuffled.

    `boxes` is (N,), the number of the box that each feature lies in. A cluster is split while its
    members' mean distance from the medoid passes `tightness` of the largest distance, and it has
    more than `min_cluster` members.
    """

    features: LocalFeatures
    boxes: np.ndarray
    metric: Metric
    tightness: float
    min_cluster: int
    bandwidth: float

    def candidates(self, context: Context) -> Candidates:
        types = self.features.types
        pending = [np.flatnonzero(types == kind) for kind in np.unique(types)]
        clusters = []
        while pending:
            halves = context.map(self._bisect, pending)
            clusters += [whole for whole, parts in zip(pending, halves, strict=True) if not parts]
            pending = [part for parts in halves for part in parts]
        words, scores = zip(*context.map(self._by_place, clusters), strict=True)
        return Candidates(joined(words), np.concatenate(scores))

    def _table(self, members: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(self.features.values.take(members, axis=0).T)

    def _bisect(self, members: np.ndarray) -> list[np.ndarray]:
        """The two halves that 2-medoids gives, or none if the cluster is to stay whole."""
        if len(members) <= self.min_cluster:
            return []
        kind, terms = int(self.features.types[members[0]]), tabulate(self.metric)
        table = self._table(members)
        _, apart = medoids(terms, kind, table, np.array([0, len(members)]))
        if apart.mean() <= self.tightness * self.metric.largest_distance(kind):
            return []

        def second_is_nearer(pair: np.ndarray, among: np.ndarray) -> np.ndarray:
            first, second = (
                distances(terms, kind, word, among, 0, among.shape[1]) for word in pair
            )
            return second < first

        # The medoids settle on a sample; then every member goes to the nearer.
        sample = np.ascontiguousarray(table[:, :384])
        far = distances(terms, kind, sample[:, 0].copy(), sample, 0, sample.shape[1]).argmax()
        pair = sample[:, [0, int(far)]].T.copy()
        for _ in range(_MEDOID_ROUNDS):
            side = second_is_nearer(pair, sample)
            if side.all() or not side.any():
                break
            sides = sample.take(np.argsort(side, kind="stable"), axis=1)
            starts = np.array([0, len(side) - side.sum(), len(side)])
            pair = sides[:, medoids(terms, kind, sides, starts)[0]].T.copy()
        side = second_is_nearer(pair, table)
        return [members[~side], members[side]] if side.any() and not side.all() else []

    def _by_place(self, members: np.ndarray) -> Candidates:
        """One candidate for each mean-shift sub-cluster."""
        kind = int(self.features.types[members[0]])
        x, y = np.ascontiguousarray(self.features.positions[members].T)
        _, group = np.unique(mean_shift(x, y, self.bandwidth), return_inverse=True)
        order = np.argsort(group, kind="stable")
        members, group, sizes = members[order], group[order], np.bincount(group)
        starts = np.concatenate([[0], np.cumsum(sizes)])

        def mean(values: np.ndarray) -> np.ndarray:
            return np.bincount(group, values) / sizes

        def mean_and_deviation(values: np.ndarray) -> np.ndarray:
            middle = mean(values)
            return middle + np.sqrt(mean((values - middle[group]) ** 2))

        found, apart = medoids(tabulate(self.metric), kind, self._table(members), starts)
        largest = self.metric.largest_distance(kind)
        allowances = np.maximum(mean_and_deviation(apart), _LEAST_ALLOWANCE * largest)
        places = self.features.positions[members]
        offsets = np.column_stack([mean(places[:, 0]), mean(places[:, 1])])
        radii = mean_and_deviation(np.hypot(*(places - offsets[group]).T))
        radii = np.maximum(radii, _LEAST_RADIUS * self.bandwidth)
        boxes = np.bincount(np.unique(group << 32 | self.boxes[members]) >> 32)
        words = Words(
            self.features.types[members[found]],
            self.features.values[members[found]],
            *(array.astype(np.float32) for array in (allowances, offsets, radii)),
        )
        return Candidates(words, (1 - mean(apart) / largest) * boxes / radii)


def joined(parts: tuple[Words, ...] | list[Words]) -> Words:
    return Words(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


@kernel(fastmath=True)
def mean_shift(x: np.ndarray, y: np.ndarray, bandwidth: float) -> np.ndarray:
    """The number of each point's nearest mode, under a flat kernel.

    A point starts a climb unless one began near it. A mode within the bandwidth of a more
    crowded one is dropped.
    """
    count, reach = len(x), np.float32(bandwidth * bandwidth)
    modes, crowds = np.empty((count, 2), np.float32), np.empty(count, np.float32)
    begun, climbs = np.zeros(count, np.bool_), 0
    for seed in range(count):
        if begun[seed]:
            continue
        at_x, at_y = x[seed], y[seed]
        for i in range(count):
            begun[i] |= (x[i] - at_x) ** 2 + (y[i] - at_y) ** 2 < reach / 2
        for _ in range(_SHIFT_ROUNDS):
            crowd, shift_x, shift_y = np.float32(0), np.float32(0), np.float32(0)
            for i in range(count):
                dx, dy = x[i] - at_x, y[i] - at_y
                inside = np.float32(dx * dx + dy * dy <= reach)
                crowd, shift_x, shift_y = (
                    crowd + inside,
                    shift_x + inside * dx,
                    shift_y + inside * dy,
                )
            crowd = max(crowd, np.float32(1))
            at_x, at_y = at_x + shift_x / crowd, at_y + shift_y / crowd
            if shift_x * shift_x + shift_y * shift_y < 1e-4 * reach * crowd * crowd:
                break
        modes[climbs, 0], modes[climbs, 1], crowds[climbs] = at_x, at_y, crowd
        climbs += 1

    nearest, least = np.zeros(count, np.int64), np.full(count, np.float32(1e30))
    while True:
        top = 0
        for mode in range(climbs):
            top = mode if crowds[mode] > crowds[top] else top
        if not climbs or crowds[top] == 0:
            return nearest
        at_x, at_y = modes[top, 0], modes[top, 1]
        for mode in range(climbs):
            if (modes[mode, 0] - at_x) ** 2 + (modes[mode, 1] - at_y) ** 2 <= reach:
                crowds[mode] = 0
        crowds[top] = 0
        for i in range(count):
            apart = (x[i] - at_x) ** 2 + (y[i] - at_y) ** 2
            nearest[i] = top if apart < least[i] else nearest[i]
            least[i] = min(apart, least[i])


def rank_radially(candidates: Candidates, sectors: int, per_sector: int) -> np.ndarray:
    """The numbers of the `per_sector` best candidates of each sector, best first (section 3.2)."""
    order = np.argsort(-candidates.scores, kind="stable")
    x, y = candidates.words.offsets[order].T
    sector = np.floor(np.arctan2(y, x) / (2 * np.pi) * sectors) % sectors
    chosen = np.concatenate([np.flatnonzero(sector == s)[:per_sector] for s in range(sectors)])
    return order[np.sort(chosen)]
