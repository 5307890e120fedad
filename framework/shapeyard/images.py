"""Pictures as people have them, to upright uint8 pixels: gray (H, W) or RGB (H, W, 3)."""

import hashlib
import io
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from shapeyard.errors import DataError

MAX_PIXELS = 250_000_000
MAX_BYTES = 2_000_000_000

# Pillow's built-in formats come first, which spares it loading all of its plugins.
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "GIF", "TIFF", "WEBP", "AVIF", "JPEG2000")
_ORIENTATION_TAG, _BITS_TAG = 274, 258
_SCAN_START, _IMAGE_END = 0xDA, b"\xff\xd9"
# EXIF orientation: whether to swap the axes, and then to mirror x and y.
_TURNS = {
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}

# Pillow's own limit is below what phones take, and it warns of metadata that we do not use.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")


class ImageError(DataError):
    """An image that cannot be read. `reason` is the message without the file's name."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.args[0]}: {self.reason}"


@dataclass(frozen=True)
class Header:
    """An image's upright (width, height), and the EXIF orientation that makes it upright."""

    size: tuple[int, int]
    orientation: int

    @property
    def sideways(self) -> bool:
        return _TURNS[self.orientation][0]

    def turn(self, boxes: np.ndarray) -> np.ndarray:
        """(N, 4) boxes in the frame that the pixels are stored in, to the upright frame."""
        swap, *mirrors = _TURNS[self.orientation]
        turned = boxes[:, [1, 0, 3, 2]] if swap else boxes.copy()
        for axis in np.flatnonzero(mirrors).tolist():
            turned[:, [axis, axis + 2]] = self.size[axis] - turned[:, [axis + 2, axis]]
        return turned


def read_image(path: str | Path) -> np.ndarray:
    """The upright uint8 pixels of an image file. Its content decides the format, not its name."""
    with _opened(Path(path)) as (image, content):
        return _decode(image, content)


def read_header(path: Path) -> Header:
    """Size and orientation, without decoding."""
    with _opened(path, whole=False) as (image, _):
        return _header(image)


def verify_image(path: Path) -> tuple[Header, str]:
    """Prove that `read_image` will succeed, and give a digest that copies of the picture share.

    A JPEG is decoded at an eighth of its size, and hashed without its metadata. Other formats are
    hashed by their pixels.
    """
    with _opened(path) as (image, content):
        header = _header(image)
        digest = hashlib.sha256(repr(header.size).encode())
        if coded := _jpeg_data(image, content):
            image.draft("L", (1, 1))
            image.load()
            digest.update(bytes([header.orientation]))
            for part in coded:
                digest.update(part)
        else:
            digest.update(_decode(image, content).data)
        return header, digest.hexdigest()[:20]


def as_pixels(array: np.ndarray) -> np.ndarray:
    """A gray, RGB or RGBA array of any number type, as uint8 gray (H, W) or RGB (H, W, 3).

    Integers are taken to fill 8, 10, 12, 14 or 16 bits, the fewest that hold them. Floats may run
    from 0 to 1. Any other range is stretched.
    """
    if isinstance(array, Image.Image):
        return _upright(as_pixels(_pillow_array(array)), _header(array).orientation)
    pixels = np.asarray(array)
    if pixels.dtype.kind not in "buif":
        raise DataError(f"an image must be an array of numbers, not of {pixels.dtype}")
    if pixels.ndim == 2:
        pixels = pixels[:, :, None]
    if pixels.ndim != 3 or pixels.shape[2] > 4 or not pixels.size:
        raise DataError(
            "an image must have the shape (height, width) or (height, width, channels), with "
            f"1 to 4 channels and no empty side, not {np.shape(array)}"
        )
    _check_size(pixels.shape[1], pixels.shape[0])
    if pixels.shape[2] in (2, 4):
        pixels = _flatten(_eight_bits(pixels[:, :, :-1]), _eight_bits(pixels[:, :, -1]))
    pixels = _eight_bits(pixels)
    gray = pixels.shape[2] == 1 or (_is_gray(pixels[::16, ::16]) and _is_gray(pixels))
    return np.ascontiguousarray(pixels[:, :, 0] if gray else pixels)


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise DataError(f"{width}x{height} is more than {MAX_PIXELS:,} pixels, the limit")


def _is_gray(pixels: np.ndarray) -> bool:
    red, green, blue = pixels.transpose(2, 0, 1)
    return np.array_equal(red, green) and np.array_equal(red, blue)


def _eight_bits(values: np.ndarray) -> np.ndarray:
    if values.dtype == np.uint8:
        return values
    if values.dtype == bool:
        return np.where(values, np.uint8(255), np.uint8(0))
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        raise DataError("the image holds values that are not finite")
    if values.dtype.kind != "f" and low >= 0 and high < 2**16:
        bits = max(8, int(high).bit_length())
        return (values >> (bits + bits % 2 - 8)).astype(np.uint8)
    # Resampling overshoots a little, which must not be mistaken for another range.
    fitting = [top for top in (1, 255) if -top / 4 <= low and high <= 1.25 * top]
    low, high = (0, fitting[0]) if fitting else (low, high)
    scaled = (values.astype(np.result_type(values, np.float32)) - low) * (255 / (high - low or 1))
    return np.rint(scaled.clip(0, 255)).astype(np.uint8)


def _flatten(colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Lay a picture on white, or on black if it is nearly white itself, to keep its outline."""
    if alpha.min() == alpha.max():
        return colour
    paper = 0 if colour[alpha > alpha.max() // 2].mean() > 200 else 255
    weight = alpha[:, :, None].astype(np.uint16)
    return ((colour * weight + paper * (255 - weight) + 127) // 255).astype(np.uint8)


@contextmanager
def _opened(path: Path, whole: bool = True) -> Iterator[tuple[Image.Image, bytes]]:
    """Yield the undecoded image and, if `whole`, its bytes. Any failure becomes an ImageError."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise DataError("not a file")
        if not status.st_size:
            raise DataError("the image file is empty")
        if status.st_size > MAX_BYTES:
            raise DataError(f"larger than {MAX_BYTES:,} bytes, the limit for an image")
        content = path.read_bytes() if whole else b""
        with Image.open(io.BytesIO(content) if whole else path, formats=_FORMATS) as image:
            _check_size(*image.size)
            yield image, content
    except (FileNotFoundError, NotADirectoryError):
        raise ImageError(path, "the image is missing") from None
    except Image.UnidentifiedImageError:
        reason = "damaged, or not a JPEG, PNG, TIFF, BMP, PGM, WebP, GIF or AVIF image"
        raise ImageError(path, reason) from None
    except Image.DecompressionBombError:
        raise ImageError(path, f"more than {MAX_PIXELS:,} pixels, the limit") from None
    except DataError as error:
        raise ImageError(path, str(error)) from None
    except Exception as error:  # Decoders raise nearly every kind on damaged bytes.
        cause = getattr(error, "strerror", None)
        reason = f"cannot be read: {cause}" if cause else f"truncated or damaged image ({error})"
        raise ImageError(path, reason) from error


def _header(image: Image.Image) -> Header:
    try:
        # The base method, because PNG's own decodes the whole image to look for late metadata.
        stated = Image.Image.getexif(image).get(_ORIENTATION_TAG)
    except Exception:  # Damaged metadata does not spoil the picture.
        stated = None
    orientation = stated if isinstance(stated, int) and stated in _TURNS else 1
    swap = _TURNS[orientation][0] and image.format != "TIFF"
    return Header((image.height, image.width) if swap else image.size, orientation)


def _jpeg_data(image: Image.Image, content: bytes) -> list[memoryview]:
    """The segments of a whole gray or colour JPEG that are not metadata; else nothing."""
    if image.format not in ("JPEG", "MPO") or image.mode not in ("L", "RGB"):
        return []
    view, parts, place = memoryview(content), list[memoryview](), 2
    while place + 4 <= len(content) and content[place] == 0xFF:
        marker = content[place + 1]
        if marker == _SCAN_START:
            end = content.find(_IMAGE_END, place)
            return [*parts, view[place:end]] if end > 0 else []
        end = place + 2 + int.from_bytes(content[place + 2 : place + 4])
        if marker < 0xE0:
            parts.append(view[place:end])
        place = end
    return []


def _has_deep_colour(image: Image.Image, content: bytes) -> bool:
    """Whether Pillow would keep only the high bytes, which is 4 bits of a 12-bit picture."""
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "TIFF":
        return bool(np.max(image.getexif().get(_BITS_TAG, 8)) == 16)
    if image.format == "PPM":
        return content[:2] == b"P6" and len(content) > 6 * image.width * image.height
    return image.format == "PNG" and content[24] == 16


def _pillow_array(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):
        return np.asarray(image)
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _decode(image: Image.Image, content: bytes) -> np.ndarray:
    # Both libraries turn a TIFF themselves.
    orientation = 1 if image.format == "TIFF" else _header(image).orientation
    encoded, pixels = np.frombuffer(content, np.uint8), None
    if _jpeg_data(image, content):
        # OpenCV decodes straight into an array; Pillow needs two more copies.
        colours = cv2.IMREAD_GRAYSCALE if image.mode == "L" else cv2.IMREAD_COLOR_RGB
        pixels = cv2.imdecode(encoded, colours | cv2.IMREAD_IGNORE_ORIENTATION)
    elif _has_deep_colour(image, content):
        image.load()  # OpenCV would print its complaints about a damaged file, not raise them.
        pixels = cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED)
        if pixels is not None and pixels.ndim == 3:
            pixels = pixels[:, :, [2, 1, 0, 3][: pixels.shape[2]]]
    return _upright(as_pixels(_pillow_array(image) if pixels is None else pixels), orientation)


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    swap, mirror_x, mirror_y = _TURNS[orientation]
    if swap:
        pixels = cv2.transpose(pixels)
    if mirror_x or mirror_y:
        axes = -1 if mirror_x and mirror_y else int(mirror_x)
        pixels = cv2.flip(pixels, axes, pixels if swap else None)
    # Pillow's arrays are read-only, for which numba would compile every kernel again.
    return pixels if pixels.flags.writeable else pixels.copy()
