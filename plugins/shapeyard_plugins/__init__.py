"""The built-in components. They enter through the same hook as anyone else's."""

from pathlib import Path

from shapeyard.hooks import hookimpl


@hookimpl
def shapeyard_manifest() -> Path:
    """The wheel carries registry.yaml in this package; a checkout has it at its root."""
    package = Path(__file__).parent
    packaged = package / "registry.yaml"
    return packaged if packaged.exists() else package.parents[1] / "registry.yaml"
