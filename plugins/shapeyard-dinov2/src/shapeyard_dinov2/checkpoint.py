"""A checkpoint as plain arrays. Only config.json and model.safetensors are ever read."""

import json
from pathlib import Path

import numpy as np

from shapeyard.errors import ConfigError

PATCH = 14  # The side of a patch in pixels.


def read_checkpoint(source: str) -> dict[str, np.ndarray]:
    """The weights under the checkpoint's own names, and `heads`, which no shape reveals."""
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    try:
        config = json.loads(_locate(source, "config.json").read_bytes())
        if config.get("model_type") != "dinov2" or config.get("use_swiglu_ffn"):
            raise ValueError("it is not a small, base or large DINOv2 without registers")
        weights = load_file(_locate(source, "model.safetensors"))
        heads = np.array(config["num_attention_heads"], np.int64)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, SafetensorError) as error:
        raise ConfigError(f"descriptor.model: cannot use {source!r}: {error}") from error
    arrays = {name: array.astype(np.float32, copy=False) for name, array in weights.items()}
    return arrays | {"heads": heads}


def _locate(source: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download

    folder = Path(source).expanduser()
    if folder.is_dir():
        return folder / name
    if folder.is_absolute() or source.startswith("."):
        raise FileNotFoundError("there is no such folder")
    return Path(hf_hub_download(source, name))


def weight_shapes(hidden: int, grid: int, layers: int) -> dict[str, tuple[int, ...]]:
    """Every weight of a network this wide and deep, with `grid` by `grid` learnt positions."""
    shapes: dict[str, tuple[int, ...]] = {
        "embeddings.cls_token": (1, 1, hidden),
        "embeddings.mask_token": (1, hidden),
        "embeddings.position_embeddings": (1, grid * grid + 1, hidden),
    }
    with_bias = {
        "embeddings.patch_embeddings.projection": (hidden, 3, PATCH, PATCH),
        "layernorm": (hidden,),
    }
    for layer in (f"encoder.layer.{number}" for number in range(layers)):
        for part in ("attention.query", "attention.key", "attention.value", "output.dense"):
            with_bias[f"{layer}.attention.{part}"] = (hidden, hidden)
        with_bias[f"{layer}.mlp.fc1"] = (4 * hidden, hidden)
        with_bias[f"{layer}.mlp.fc2"] = (hidden, 4 * hidden)
        for number in (1, 2):
            with_bias[f"{layer}.norm{number}"] = (hidden,)
            shapes[f"{layer}.layer_scale{number}.lambda1"] = (hidden,)
    for name, shape in with_bias.items():
        shapes[f"{name}.weight"], shapes[f"{name}.bias"] = shape, shape[:1]
    return shapes
