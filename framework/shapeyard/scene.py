"""One image, with what has been worked out from it."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import cv2
import numpy as np

from shapeyard.context import FeatureCache

Value = TypeVar("Value")


def resize(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize without aliasing."""
    if pixels.shape[:2] == (height, width):
        return pixels
    # Exact halving is many times quicker than area averaging at an arbitrary ratio.
    while pixels.shape[1] >= 4 * width and pixels.shape[0] >= 4 * height:
        half = (pixels.shape[1] // 2, pixels.shape[0] // 2)
        pixels = cv2.resize(pixels, half, interpolation=cv2.INTER_LINEAR)
    shrinking = width < pixels.shape[1] and height < pixels.shape[0]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    return cv2.resize(pixels, (width, height), interpolation=method)


class Scene:
    """An upright uint8 image, gray (H, W) or RGB (H, W, 3). Its arrays must not be written to.

    Given a function and a size in place of pixels, it loads on first use and can be released.
    `wanted` is the range of object sizes that the user asked for, as the longer side in this
    scene's pixels; either end may be None.
    """

    def __init__(
        self,
        pixels: np.ndarray | Callable[[], np.ndarray],
        size: tuple[int, int] | None = None,
        cache: FeatureCache | None = None,
    ) -> None:
        self._source = pixels
        self._kept: dict[Hashable, Any] = {}
        self.cache = cache
        self.wanted: tuple[float | None, float | None] = (None, None)
        self.width: int = size[0] if size else self.pixels.shape[1]
        self.height: int = size[1] if size else self.pixels.shape[0]

    def keep(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Compute something once for this image, for whichever stage or component asks again."""
        value = self._kept.get(key)
        if value is None:
            value = self._kept[key] = compute()
        return value

    def release(self) -> None:
        """Forget all that can be loaded or computed again."""
        self._kept = {}

    @property
    def pixels(self) -> np.ndarray:
        """The image as it came, gray or RGB."""
        source = self._source
        return source if isinstance(source, np.ndarray) else self.keep("pixels", source)

    @property
    def gray(self) -> np.ndarray:
        pixels = self.pixels
        if pixels.ndim == 2:
            return pixels
        return self.keep("gray", lambda: cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))

    @property
    def rgb(self) -> np.ndarray:
        pixels = self.pixels
        return pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)

    @property
    def box(self) -> np.ndarray:
        """(1, 4): the whole image as a window."""
        return np.array([[0.0, 0.0, self.width, self.height]])

    def octave(self, number: int) -> "Scene":
        """The image halved `number` times. Odd sides drop a pixel, so the scale is exact."""
        if number <= 0:
            return self

        def halve() -> Scene:
            size = (max(self.width // 2, 1), max(self.height // 2, 1))
            even = self.pixels[: 2 * size[1], : 2 * size[0]]
            return Scene(cv2.resize(even, size, interpolation=cv2.INTER_AREA), cache=self.cache)

        return self.keep("half", halve).octave(number - 1)

    def mirrored(self) -> "Scene":
        """The left-right mirror image."""
        return Scene(lambda: cv2.flip(self.pixels, 1), (self.width, self.height), self.cache)

    def crop(self, box: np.ndarray, width: int, height: int, gray: bool = True) -> np.ndarray:
        """The window `box` resampled to `width` x `height`, gray or as the image came.

        Beyond the image's edge, the nearest pixel is repeated.
        """
        x0, y0, x1, y1 = box.tolist()
        step_x, step_y = (x1 - x0) / width, (y1 - y0) / height
        # Bilinear sampling is free of aliasing up to a step of about 1.5 pixels.
        number = max(int((step_x * step_y / 0.56) ** 0.5).bit_length() - 1, 0)
        level, shrink = self.octave(number), 0.5**number
        to_source = np.array(
            [
                [step_x * shrink, 0, (x0 + step_x / 2) * shrink - 0.5],
                [0, step_y * shrink, (y0 + step_y / 2) * shrink - 0.5],
            ]
        )
        return cv2.warpAffine(
            level.gray if gray else level.pixels,
            to_source,
            (width, height),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
