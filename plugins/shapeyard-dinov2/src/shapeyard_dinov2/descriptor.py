"""The descriptor. torch is imported only once there is a window to describe."""

import math
import threading
from typing import Any, Literal

import numpy as np
from pydantic import Field

from shapeyard.component import Parameters
from shapeyard.context import Context
from shapeyard.errors import ConfigError, ModelError
from shapeyard.examples import TrainingSet
from shapeyard.interfaces import WindowDescriptor
from shapeyard.scene import Scene
from shapeyard_dinov2.checkpoint import PATCH, read_checkpoint, weight_shapes

_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_SPREAD = np.array([0.229, 0.224, 0.225], np.float32) * 255
_BATCH = 8
_building = threading.Lock()


class Dinov2(WindowDescriptor):
    """The output of DINOv2 (Oquab et al. 2023) for each window, stretched to a square.

    Training copies the weights into the model file, so predicting needs no network or folder.
    """

    class Params(Parameters):
        model: str = Field(
            "facebook/dinov2-small",
            min_length=1,
            description="A Hugging Face name, or a folder with config.json and model.safetensors",
        )
        size: int = Field(
            224,
            ge=2 * PATCH,
            le=518,
            multiple_of=PATCH,
            description="The square's side in pixels, a multiple of 14",
        )
        tokens: Literal["both", "class", "patches"] = Field(
            "both", description="The class token, the mean of the patch tokens, or both"
        )

    params: Params
    _built: Any = None

    def fit(self, training: TrainingSet, context: Context) -> None:
        self.arrays = read_checkpoint(self.params.model)
        try:
            self.check_arrays()
        except ModelError as error:
            message = f"descriptor.model: cannot use {self.params.model!r}: {error}"
            raise ConfigError(message) from None

    @property
    def width(self) -> int:
        return len(self.arrays["layernorm.weight"]) * (2 if self.params.tokens == "both" else 1)

    def describe(self, prepared: Scene, boxes: np.ndarray) -> np.ndarray:
        rows, size = np.empty((len(boxes), self.width), np.float32), self.params.size
        for start in range(0, len(boxes), _BATCH):
            crops = [
                prepared.crop(box, size, size, gray=False) for box in boxes[start : start + _BATCH]
            ]
            pixels = (np.reshape(crops, (len(crops), size, size, -1)) - _MEAN) / _SPREAD
            tokens = self._run(pixels.transpose(0, 3, 1, 2))
            parts = {"class": tokens[:, 0], "patches": tokens[:, 1:].mean(axis=1)}
            wanted = [part for name, part in parts.items() if self.params.tokens in (name, "both")]
            rows[start : start + _BATCH] = np.hstack(wanted)
        return rows

    def cost(self) -> float:
        return 0.12 * (self.params.size / 224) ** 2

    def check_arrays(self) -> None:
        hidden = len(self.expect("layernorm.weight", np.float32, (None,)))
        self.expect("embeddings.position_embeddings", np.float32, (1, None, hidden))
        heads = int(self.expect("heads", np.int64, (), 1, hidden))
        if hidden % heads:
            raise ModelError(f"{heads} heads do not divide a width of {hidden}")
        for name, shape in weight_shapes(*self._sizes()).items():
            self.expect(name, np.float32, shape)

    def _sizes(self) -> tuple[int, int, int]:
        """The network's width, its side in learnt positions, and its depth."""
        _, positions, hidden = self.arrays["embeddings.position_embeddings"].shape
        layers = sum(name.endswith(".norm1.weight") for name in self.arrays)
        return hidden, max(math.isqrt(positions), 1), layers

    def _run(self, pixels: np.ndarray) -> np.ndarray:
        """(N, 3, size, size) normalised pixels to (N, 1 + patches, hidden) tokens."""
        with _building:
            if self._built is None:
                self._built = self._build()
        import torch

        # shapeyard's `jobs` says how many threads run, each on its own image.
        before = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with torch.inference_mode():
                return self._built(torch.from_numpy(pixels)).last_hidden_state.numpy()
        finally:
            torch.set_num_threads(before)

    def _build(self) -> Any:
        import torch
        from transformers import Dinov2Config, Dinov2Model
        from transformers.utils import logging

        hidden, grid, layers = self._sizes()
        config = Dinov2Config(
            hidden_size=hidden,
            num_hidden_layers=layers,
            num_attention_heads=int(self.arrays["heads"]),
            patch_size=PATCH,
            image_size=grid * PATCH,
        )
        names = weight_shapes(hidden, grid, layers)
        weights = {name: torch.from_numpy(self.arrays[name]) for name in names}
        logging.disable_progress_bar()
        return Dinov2Model.from_pretrained(None, config=config, state_dict=weights).eval()
