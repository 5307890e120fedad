"""YAML as config authors mean it: `1e-3` is a number, `no` is text, a repeated key is an error."""

import re
from pathlib import Path
from typing import Any

import yaml

from shapeyard.errors import ConfigError

MAX_BYTES = 4_000_000
MAX_NODES = 200_000
MAX_DEPTH = 50

_BOOL, _FLOAT, _DATE = (f"tag:yaml.org,2002:{name}" for name in ("bool", "float", "timestamp"))


class _Loader(yaml.SafeLoader):
    pass


_Loader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag not in (_BOOL, _DATE)]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
_Loader.add_implicit_resolver(_BOOL, re.compile(r"^(true|false)$", re.I), list("tTfF"))
_Loader.add_implicit_resolver(
    _FLOAT, re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)


def _check(root: yaml.Node, source: str) -> None:
    """Walk the nodes as they would expand, so that aliases count each time they are used."""
    pending = [(root, 0)]
    for _ in range(MAX_NODES):
        if not pending:
            return
        node, depth = pending.pop()
        if depth > MAX_DEPTH:
            raise ConfigError(f"{source}: nested more than {MAX_DEPTH} levels deep")
        if isinstance(node, yaml.SequenceNode):
            pending += [(child, depth + 1) for child in node.value]
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, child in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise ConfigError(f"{source}: line {key.start_mark.line + 1}: not a plain key")
                if key.value in seen:
                    line = key.start_mark.line + 1
                    raise ConfigError(f"{source}: line {line}: the key {key.value!r} is repeated")
                seen.add(key.value)
                pending.append((child, depth + 1))
    raise ConfigError(f"{source}: expands to more than {MAX_NODES:,} values")


def parse_yaml(text: str | bytes, source: str) -> Any:
    """Parse one document; `source` names it in errors."""
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if root is None:
            return None
        _check(root, source)
        return loader.construct_document(root)
    except RecursionError:
        raise ConfigError(f"{source}: nested more than {MAX_DEPTH} levels deep") from None
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ConfigError(f"{source}: {line}not valid YAML: {error.problem}") from error
    except (yaml.YAMLError, ValueError, KeyError) as error:
        raise ConfigError(f"{source}: not valid YAML: {error}") from error


def read_yaml(path: Path) -> Any:
    """Parse a YAML file, within the limits above."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ConfigError(f"{path}: larger than {MAX_BYTES:,} bytes, the limit for YAML")
        content = path.read_bytes()
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}") from error
    return parse_yaml(content, str(path))
