"""The form of a provider's manifest."""

from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from shapeyard.errors import ConfigError
from shapeyard.hooks import INTERFACE_VERSION
from shapeyard.yamlfile import read_yaml

Kind = Literal["descriptor", "codebook", "learner", "detector", "reader"]
KINDS: tuple[str, ...] = get_args(Kind)

NAME_PATTERN = r"^[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*$"
_Name = Annotated[str, StringConstraints(pattern=NAME_PATTERN)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class ComponentItem(_Strict):
    target: Annotated[str, StringConstraints(pattern=r"^\w+(\.\w+)*:\w+$")]
    summary: str


class PresetItem(_Strict):
    summary: str
    pipeline: dict[str, Any]


class Manifest(_Strict):
    interface: int
    components: dict[Kind, dict[_Name, ComponentItem]] = {}
    presets: dict[_Name, PresetItem] = {}


def read_manifest(source: object) -> Manifest:
    """Check what a `shapeyard_manifest` hook returned: a YAML file's path, or its content."""
    content = read_yaml(Path(source)) if isinstance(source, str | Path) else source
    if not isinstance(content, dict):
        raise ConfigError("its manifest is not a mapping with `interface` and `components`")
    # First, since another version's manifest may differ in any other way too.
    if content.get("interface", INTERFACE_VERSION) != INTERFACE_VERSION:
        raise ConfigError(
            f"it is written for interface version {content['interface']!r}, "
            f"and this shapeyard has version {INTERFACE_VERSION}"
        )
    try:
        return Manifest.model_validate(content)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors())
        raise ConfigError(f"its manifest is not valid: {'; '.join(faults)}") from None
