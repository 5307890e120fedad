"""Opening every image before any long work, so that faults are known up front."""

from dataclasses import replace

import numpy as np

from shapeyard.boxes import areas, clip
from shapeyard.context import Context
from shapeyard.data.dataset import Dataset, Problem, Sample
from shapeyard.images import Header, ImageError, verify_image

PROBLEMS_SHOWN = 10


def check_images(
    dataset: Dataset, context: Context | None = None, announce: bool = True
) -> Dataset:
    """Set each sample's `size` and `digest`, or its `fault`, and fit its boxes to its image.

    To `announce` is to name every faulty image through the context's reporter, and the first few
    other problems. Samples that were checked before are left alone, and nothing is said twice.
    """
    context = context or Context()
    pending = [s for s in dataset.samples if s.digest is None and s.fault is None]
    if not pending:
        return dataset
    label = "Checking images" if len(pending) > 1 else None
    checked, faults, others = {}, [], list(dataset.problems)
    for old, (sample, remarks) in zip(pending, context.stream(_check, pending, label), strict=True):
        checked[old] = sample
        others += [Problem(sample.name, remark) for remark in remarks]
        if sample.fault is not None:
            faults.append(Problem(sample.name, sample.fault))
    if announce:
        _announce(faults, others, context)
    samples = [checked.get(sample, sample) for sample in dataset.samples]
    return replace(dataset, samples=samples, problems=[*faults, *others])


def _announce(faults: list[Problem], others: list[Problem], context: Context) -> None:
    for problem in [*faults, *others[:PROBLEMS_SHOWN]]:
        context.reporter.note(str(problem))
    if (more := len(others) - PROBLEMS_SHOWN) > 0:
        context.reporter.note(f"and {more} more problems; `shapeyard data inspect` lists them all")


def _check(sample: Sample) -> tuple[Sample, list[str]]:
    try:
        header, digest = verify_image(sample.path)
    except ImageError as error:
        return replace(sample, fault=error.reason, size=sample.size or sample.stated_size), []
    if sample.region is not None:
        x0, y0, x1, y1 = clip(np.array(sample.region), *header.size).tolist()
        if x1 <= x0 or y1 <= y0:
            return replace(sample, fault="the box lies outside the image"), []
        return replace(sample, region=(x0, y0, x1, y1), size=(x1 - x0, y1 - y0), digest=digest), []
    if not len(sample.boxes):
        return replace(sample, size=header.size, digest=digest), []
    boxes, remarks = _in_upright_frame(sample, header)
    clipped = clip(boxes, *header.size)
    inside = areas(clipped) > 0
    for box in boxes[~inside]:
        corners = ", ".join(f"{value:g}" for value in box)
        remarks.append(f"the box ({corners}) lies outside the image; left out")
    return replace(sample, boxes=clipped, size=header.size, digest=digest).keeping(inside), remarks


def _in_upright_frame(sample: Sample, header: Header) -> tuple[np.ndarray, list[str]]:
    boxes, stated, size = sample.boxes, sample.stated_size, header.size
    if stated is None and header.sideways and not _fit(boxes, size) and _fit(boxes, size[::-1]):
        return header.turn(boxes), ["its boxes fit only the unrotated image, so they were turned"]
    if stated is None or stated == size:
        return boxes, []
    if header.sideways and stated == size[::-1]:
        return header.turn(boxes), []
    mismatch = "is {}x{}, but its annotation says {}x{}".format(*size, *stated)
    scale = np.divide(size, stated)
    same_shape = abs(scale[0] - scale[1]) <= (1 + scale.max()) / min(stated)
    if same_shape and _fit(boxes, stated):
        return boxes * np.tile(scale, 2), [f"{mismatch}; its boxes were scaled to fit"]
    return boxes, [f"{mismatch}; its boxes were taken as they are"]


def _fit(boxes: np.ndarray, size: tuple[int, int]) -> bool:
    """Whether no box passes the right or bottom edge by more than a slip of the hand."""
    return bool((boxes[:, 2:] <= np.multiply(size, 1.1)).all())
