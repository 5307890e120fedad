"""From scored windows to distinct boxes: local maxima, overlap suppression and box voting."""

import numpy as np

from shapeyard.jit import kernel

VOTING_IOU = 0.55


@kernel(inline="always")
def _shared_area(a: np.ndarray, x0: float, y0: float, x1: float, y1: float) -> float:
    return max(min(a[2], x1) - max(a[0], x0), 0.0) * max(min(a[3], y1) - max(a[1], y0), 0.0)


@kernel
def strongest_first(scores: np.ndarray) -> np.ndarray:
    """A stable descending argsort; numba's own takes seconds to compile."""
    order, spare = np.arange(len(scores)), np.arange(len(scores))
    run = 1
    while run < len(scores):
        for start in range(0, len(scores), 2 * run):
            middle, end = min(start + run, len(scores)), min(start + 2 * run, len(scores))
            i, j = start, middle
            for k in range(start, end):
                if j == end or (i < middle and scores[order[i]] >= scores[order[j]]):
                    spare[k] = order[i]
                    i += 1
                else:
                    spare[k] = order[j]
                    j += 1
        order, spare = spare, order
        run *= 2
    return order


@kernel
def suppress(
    boxes: np.ndarray, scores: np.ndarray, overlap: float, containment: float, limit: int
) -> np.ndarray:
    """Indices of up to `limit` boxes, strongest first, that no stronger kept box rules out.

    One rules out another if their IoU passes `overlap`, or if they share more than `containment`
    of the smaller's area.
    """
    kept = np.empty(min(limit, len(scores)), np.int64)
    count = 0
    for index in strongest_first(scores):
        if count == len(kept):
            break
        x0, y0, x1, y1 = boxes[index, 0], boxes[index, 1], boxes[index, 2], boxes[index, 3]
        area = (x1 - x0) * (y1 - y0)
        distinct = area > 0
        for k in range(count):
            other = boxes[kept[k]]
            shared = _shared_area(other, x0, y0, x1, y1)
            other_area = (other[2] - other[0]) * (other[3] - other[1])
            union = area + other_area - shared
            if shared > overlap * union or shared > containment * min(area, other_area):
                distinct = False
                break
        if distinct:
            kept[count] = index
            count += 1
    return kept[:count]


@kernel
def local_maxima(
    scores: np.ndarray, table: np.ndarray, searched: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Boxes and scores of the windows that no neighbour on their grid beats.

    `scores` has one class's score for each window of `table`; `searched` picks the grids. Of equal
    neighbours, the first stands.
    """
    boxes, peaks = np.empty((len(scores) // 2 + len(table), 4)), np.empty(len(scores))
    count = start = 0
    for g in range(len(table)):
        nx, ny = int(table[g, 6]), int(table[g, 7])
        for y in range(ny if searched[g] else 0):
            for x in range(nx):
                here = start + y * nx + x
                score = scores[here]
                if (x > 0 and scores[here - 1] >= score) or (
                    x + 1 < nx and scores[here + 1] > score
                ):
                    continue
                highest = True
                for column in range(here - min(x, 1), here + min(nx - x, 2)):
                    highest &= y == 0 or scores[column - nx] < score
                    highest &= y + 1 == ny or scores[column + nx] <= score
                if highest:
                    for axis, place in enumerate((x, y)):
                        boxes[count, axis] = table[g, axis] + place * table[g, 4 + axis]
                        boxes[count, axis + 2] = boxes[count, axis] + table[g, 2 + axis]
                    peaks[count] = score
                    count += 1
        start += nx * ny
    return boxes[:count], peaks[:count]


@kernel(inline="always")
def _cast_vote(
    sums: np.ndarray, box: np.ndarray, voter: tuple[float, float, float, float], lead: float
) -> None:
    """Add the voter's weighted edges and its weight to `sums`, if it overlaps `box` well."""
    x0, y0, x1, y1 = voter
    shared = _shared_area(box, x0, y0, x1, y1)
    union = (box[2] - box[0]) * (box[3] - box[1]) + (x1 - x0) * (y1 - y0) - shared
    if shared >= VOTING_IOU * union:
        weight = np.exp(min(lead, 0.0))
        for k, value in enumerate((x0, y0, x1, y1, 1.0)):
            sums[k] += weight * value


@kernel
def vote(
    boxes: np.ndarray,
    peaks: np.ndarray,
    scores: np.ndarray,
    table: np.ndarray,
    searched: np.ndarray,
    temperature: float,
) -> np.ndarray:
    """Each box as the mean of the windows that overlap it well, weighted by exp(score / T)."""
    voted = np.zeros((len(boxes), 4))
    reach = (1 - VOTING_IOU) / VOTING_IOU / 2
    for b in range(len(boxes)):
        box = boxes[b]
        area = (box[2] - box[0]) * (box[3] - box[1])
        sums, start = np.zeros(5), 0
        for g in range(len(table)):
            width, height, nx, ny = table[g, 2], table[g, 3], int(table[g, 6]), int(table[g, 7])
            if searched[g] and VOTING_IOU < width * height / area < 1 / VOTING_IOU:
                across = ((box[0] + box[2] - width) / 2 - table[g, 0]) / table[g, 4]
                down = ((box[1] + box[3] - height) / 2 - table[g, 1]) / table[g, 5]
                dx, dy = reach * width / table[g, 4], reach * height / table[g, 5]
                for y in range(max(int(down - dy), 0), min(int(down + dy) + 1, ny)):
                    for x in range(max(int(across - dx), 0), min(int(across + dx) + 1, nx)):
                        x0, y0 = table[g, 0] + x * table[g, 4], table[g, 1] + y * table[g, 5]
                        lead = (scores[start + y * nx + x] - peaks[b]) / temperature
                        _cast_vote(sums, box, (x0, y0, x0 + width, y0 + height), lead)
            start += nx * ny
        for k in range(4):
            voted[b, k] = sums[k] / sums[4]
    return voted


@kernel
def vote_among(
    boxes: np.ndarray, scores: np.ndarray, kept: np.ndarray, temperature: float
) -> np.ndarray:
    """As `vote`, for the `kept` ones among any boxes."""
    voted = np.empty((len(kept), 4))
    for b in range(len(kept)):
        sums, peak = np.zeros(5), scores[kept[b]]
        for i in range(len(boxes)):
            voter = (boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3])
            _cast_vote(sums, boxes[kept[b]], voter, (scores[i] - peak) / temperature)
        for k in range(4):
            voted[b, k] = sums[k] / sums[4]
    return voted
