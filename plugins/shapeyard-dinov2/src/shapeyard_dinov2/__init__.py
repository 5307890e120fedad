"""DINOv2 for shapeyard. Most commands import this file, so it imports nothing heavy."""

from pathlib import Path

from shapeyard.hooks import hookimpl


@hookimpl
def shapeyard_manifest() -> Path:
    return Path(__file__).with_name("manifest.yaml")
