import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from format_fixtures import (
    BOX,
    checked,
    objects,
    orientation,
    picture,
    problems,
    voc,
    voc_object,
    write,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from shapeyard.errors import DataError
from shapeyard.images import as_pixels, read_header, read_image, verify_image

pytestmark = pytest.mark.filterwarnings("ignore:::PIL.*")

RGB = np.random.default_rng(0).integers(0, 256, (12, 20, 3), np.uint8)
GRAY = RGB[:, :, 0].copy()
WIDENINGS = {
    "8": lambda a: a,
    "16": lambda a: a.astype(np.uint16) * 257,
    "16 shifted": lambda a: a.astype(np.uint16) << 8,
    "12": lambda a: np.rint(a * (4095 / 255)).astype(np.uint16),
    "12 shifted": lambda a: a.astype(np.uint16) << 4,
}


@pytest.mark.parametrize("depth", WIDENINGS)
@pytest.mark.parametrize("suffix", ["png", "tif", "pnm"])
@pytest.mark.parametrize("plain", [GRAY, RGB], ids=["gray", "rgb"])
def test_deep_images_equal_the_plain_one(tmp_path, plain, suffix, depth):
    path = tmp_path / f"a.{suffix}"
    cv2.imwrite(str(path), WIDENINGS[depth](plain if plain.ndim == 2 else plain[:, :, ::-1]))
    pixels = read_image(path)
    np.testing.assert_array_equal(pixels, plain, strict=True)
    assert pixels.flags.writeable and pixels.flags.c_contiguous


@pytest.mark.parametrize(
    ("mode", "format"),
    [("P", "PNG"), ("P", "GIF"), ("CMYK", "TIFF"), ("RGB", "BMP"), ("RGB", "WEBP"), ("LA", "PNG")],
)
def test_modes_and_wrong_endings_equal_the_plain_one(tmp_path, mode, format):
    Image.fromarray(GRAY).convert(mode).save(tmp_path / "é 猫.JPG", format, lossless=True)
    np.testing.assert_array_equal(read_image(tmp_path / "é 猫.JPG"), GRAY, strict=True)


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg_colours(tmp_path, mode, progressive):
    plain = Image.open(picture(tmp_path / "a.png"))
    plain.convert(mode).save(tmp_path / "a.jpg", quality=98, progressive=progressive, subsampling=0)
    assert np.abs(read_image(tmp_path / "a.jpg") - np.asarray(plain, int)).mean() < 1.5


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("turn", range(10))
def test_photographs_come_upright(tmp_path, suffix, turn):
    path = picture(tmp_path / f"a.{suffix}", exif=orientation(turn))
    expected = np.asarray(ImageOps.exif_transpose(Image.open(path)), int)
    assert expected.shape[:2] == ((100, 80) if 5 <= turn <= 8 else (80, 100))
    assert np.abs(read_image(path) - expected).max() <= 3
    assert read_header(path).size == expected.shape[1::-1]


@pytest.mark.parametrize("turn", [5, 6, 7, 8])
def test_boxes_in_the_unrotated_frame_are_turned(tmp_path, turn):
    stored = np.zeros((80, 100), np.uint8)
    stored[15:60, 10:50] = 255
    Image.fromarray(stored).save(tmp_path / "a.png", exif=orientation(turn))
    write(tmp_path / "a.xml", voc("a.png", voc_object(box=[10, 15, 50, 60])))
    [sample] = checked(tmp_path).samples
    x, y, width, height = cv2.boundingRect(sample.read())
    assert sample.boxes.tolist() == [[x, y, x + width, y + height]]


@pytest.mark.parametrize("stated", [(80, 100), (0, 0)])
def test_boxes_in_the_upright_frame_stay(tmp_path, stated):
    picture(tmp_path / "a.jpg", exif=orientation(6))
    write(tmp_path / "a.xml", voc("a.jpg", voc_object(), size=stated))
    dataset = checked(tmp_path)
    assert objects(dataset) == {"a.jpg": [("cat", BOX)]} and not dataset.problems


def test_boxes_that_fit_only_the_unrotated_frame_are_turned(tmp_path):
    picture(tmp_path / "a.jpg", exif=orientation(6))
    write(tmp_path / "a.xml", voc("a.jpg", voc_object(box=[70, 0, 100, 10]), size=(0, 0)))
    dataset = checked(tmp_path)
    assert objects(dataset) == {"a.jpg": [("cat", [70, 70, 80, 100])]} and dataset.problems


def test_boxes_follow_an_image_that_was_resized(tmp_path):
    picture(tmp_path / "a.jpg", (50, 40))
    write(tmp_path / "a.xml", voc("a.jpg", voc_object()))
    dataset = checked(tmp_path)
    assert objects(dataset) == {"a.jpg": [("cat", [5, 10, 25, 30])]}
    assert "is 50x40, but its annotation says 100x80" in problems(dataset)


@pytest.mark.parametrize(("shade", "paper"), [(0, 255), (60, 255), (255, 0)])
def test_a_shape_on_a_transparent_background_keeps_its_outline(tmp_path, shade, paper):
    rgba = np.full((20, 20, 4), (shade, shade, shade, 0), np.uint8)
    rgba[5:15, 5:15, 3] = 255
    Image.fromarray(rgba).save(tmp_path / "a.png")
    assert (read_image(tmp_path / "a.png") == np.where(rgba[:, :, 3], shade, paper)).all()


@pytest.mark.parametrize(
    "convert",
    [
        lambda a: a / 255,
        np.float32,
        np.int64,
        np.asfortranarray,
        Image.fromarray,
        *WIDENINGS.values(),
    ],
)
def test_arrays_of_any_type(convert):
    np.testing.assert_array_equal(as_pixels(convert(RGB)), RGB, strict=True)


def test_bool_and_signed_arrays():
    assert as_pixels(np.array([[True, False]])).tolist() == [[255, 0]]
    assert as_pixels(np.array([[-1000, -200, 3000]])).tolist() == [[0, 51, 255]]


@pytest.mark.parametrize(
    "array", [np.zeros(5), np.zeros((0, 5)), np.zeros((3, 8, 8)), [["a"]], np.full((2, 2), np.nan)]
)
def test_arrays_that_are_no_image(array):
    with pytest.raises(DataError, match="image"):
        as_pixels(array)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "bmp", "ppm", "webp"])
@pytest.mark.parametrize("share", [0, 0.02, 0.6, 0.95])
def test_truncated_images_are_named(tmp_path, suffix, share, capfd):
    path = picture(tmp_path / f"a.{suffix}")
    write(path, path.read_bytes()[: int(share * path.stat().st_size)])
    for attempt in (read_image, verify_image):
        with pytest.raises(DataError, match=f"a.{suffix}: .*(empty|damaged)"):
            attempt(path)
    assert not capfd.readouterr().err


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    for side in (16_000, 100_000):
        content = bytearray(picture(tmp_path / "a.png").read_bytes())
        content[16:24] = struct.pack(">II", side, side)
        content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
        with pytest.raises(DataError, match="250,000,000 pixels"):
            read_image(write(tmp_path / "a.png", bytes(content)))


def test_the_digest_follows_the_picture_and_not_the_file(tmp_path):
    image = Image.open(picture(tmp_path / "a.png"))
    image.save(tmp_path / "a.bmp")
    image.save(tmp_path / "a.jpg")
    image.save(tmp_path / "b.jpg", comment="edited")
    picture(tmp_path / "c.jpg")
    files = ("a.png", "a.bmp", "a.jpg", "b.jpg", "c.jpg")
    png, bmp, jpeg, edited, other = (verify_image(tmp_path / name)[1] for name in files)
    assert png == bmp and jpeg == edited != other


@settings(max_examples=300)
@given(
    format=st.sampled_from(["JPEG", "PNG", "TIFF", "BMP", "PPM", "WEBP", "GIF"]),
    edits=st.lists(st.tuples(st.integers(0, 900), st.integers(0, 255)), min_size=1, max_size=3),
)
def test_an_image_that_passes_the_check_can_be_read(tmp_path_factory, format, edits):
    file = io.BytesIO()
    Image.fromarray(RGB).save(file, format, exif=orientation(6))
    content = bytearray(file.getvalue())
    for place, value in edits:
        content[place % len(content)] = value
    path = write(tmp_path_factory.getbasetemp() / "damaged.img", bytes(content))
    try:
        if np.prod(read_header(path).size) > 1e6:
            return
        header, _ = verify_image(path)
    except DataError as error:
        assert "damaged.img" in str(error)
    else:
        assert read_image(path).shape[1::-1] == header.size
