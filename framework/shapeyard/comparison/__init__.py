"""Comparing pipelines fairly: `compare` runs an experiment, and `load_results` opens its results.

The names are imported on first use, so that a worker or a Dask scheduler loads only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shapeyard.comparison.report import write_report as write_report
    from shapeyard.comparison.results import Results as Results
    from shapeyard.comparison.results import load_results as load_results
    from shapeyard.comparison.runner import compare as compare

_HOMES = {
    "Results": "results",
    "compare": "runner",
    "load_results": "results",
    "write_report": "report",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
