"""What a data set holds, in the numbers that decide whether training will go well."""

from collections import defaultdict
from typing import Any

import numpy as np

from shapeyard.answers import BACKGROUND
from shapeyard.boxes import no_boxes, sizes
from shapeyard.context import Context
from shapeyard.data.copies import group_copies
from shapeyard.data.dataset import Dataset, Sample


def summarise(dataset: Dataset, context: Context) -> dict[str, Any]:
    """The report of `data inspect --json`, for data whose images have been checked."""
    samples, counts = dataset.samples, dataset.counts()
    readable = [sample for sample in samples if sample.fault is None]
    boxes = np.concatenate([no_boxes(), *(s.boxes[~s.ignored] for s in samples)])
    labels = np.concatenate([np.zeros(0, int), *(s.labels[~s.ignored] for s in samples)])
    return {
        "source": dataset.source,
        "format": dataset.format,
        "images": len(samples),
        "negatives": sum(s.tag == BACKGROUND and not len(s.boxes) for s in samples),
        "unreadable": len(samples) - len(readable),
        "unlabelled": len(dataset.unlabelled),
        "objects": sum(counts.values()),
        "ignored": sum(int(sample.ignored.sum()) for sample in samples),
        "classes": counts,
        "splits": {split: _split_counts(dataset.with_split(split)) for split in dataset.splits},
        "image_sizes": _spread(np.array([sample.size for sample in readable]).reshape(-1, 2)),
        "box_sizes": {
            name: _spread(sizes(boxes[labels == label]))
            for label, name in enumerate(dataset.classes)
            if label in labels
        },
        "duplicates": _duplicates(readable, context),
        "problems": [{"file": p.file, "message": p.message} for p in dataset.problems],
    }


def _split_counts(split: Dataset) -> dict[str, int]:
    return {"images": len(split), "objects": sum(split.counts().values())}


def _spread(extents: np.ndarray) -> dict[str, dict[str, float]]:
    """The least, median and greatest of (N, 2) widths and heights."""
    if not len(extents):
        return {}
    table = np.percentile(extents, [0, 50, 100], axis=0).round(1).T.tolist()
    return {
        side: dict(zip(("min", "median", "max"), values, strict=True))
        for side, values in zip(("width", "height"), table, strict=True)
    }


def _duplicates(samples: list[Sample], context: Context) -> list[dict[str, list[str]]]:
    groups = defaultdict(list)
    if len(samples) > 1:
        for sample, group in zip(samples, group_copies(samples, context), strict=True):
            groups[group].append(sample)
    return [
        {
            "files": [sample.name for sample in copies],
            "splits": sorted({split for sample in copies for split in sample.splits}),
        }
        for copies in groups.values()
        if len(copies) > 1
    ]
