"""Recognise objects by shape on a CPU, and compare methods fairly.

Public names are imported on first use, so that `shapeyard --help` loads no heavy library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shapeyard.answers import Classification as Classification
    from shapeyard.answers import Detections as Detections
    from shapeyard.data.dataset import Dataset as Dataset
    from shapeyard.data.loading import load_dataset as load_dataset
    from shapeyard.errors import ShapeyardError as ShapeyardError
    from shapeyard.evaluation import evaluate as evaluate
    from shapeyard.explanation import explain as explain
    from shapeyard.model import Model as Model
    from shapeyard.model import load_model as load_model
    from shapeyard.registry import load_plugin as load_plugin
    from shapeyard.training import train as train

__version__ = "0.1.0"

_HOMES = {
    "Classification": "answers",
    "Dataset": "data.dataset",
    "Detections": "answers",
    "Model": "model",
    "ShapeyardError": "errors",
    "evaluate": "evaluation",
    "explain": "explanation",
    "load_dataset": "data.loading",
    "load_model": "model",
    "load_plugin": "registry",
    "train": "training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'shapeyard' has no attribute {name!r}")
    return getattr(import_module(f"shapeyard.{_HOMES[name]}"), name)
