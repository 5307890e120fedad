"""Scores for detectors and classifiers. `docs/metrics.md` defines each."""

from shapeyard.metrics.catalogue import METRICS, MetricInfo
from shapeyard.metrics.curves import Curve, Ranking, roc
from shapeyard.metrics.matching import match_detections
from shapeyard.metrics.outcomes import ClassOutcomes, DetectionOutcomes, Outcomes

__all__ = [
    "METRICS",
    "ClassOutcomes",
    "Curve",
    "DetectionOutcomes",
    "MetricInfo",
    "Outcomes",
    "Ranking",
    "match_detections",
    "roc",
]
