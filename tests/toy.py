"""Small drawn scenes with known boxes."""

import json

import cv2
import numpy as np

CLASSES = ("cart", "house")


def clutter(rng, width=160, height=120):
    image = np.full((height, width), rng.integers(150, 220), np.uint8)
    for _ in range(width * height // 3000):
        start = rng.integers(0, (width, height))
        end = start + rng.integers(-30, 30, 2)
        cv2.line(image, start.tolist(), end.tolist(), int(rng.integers(90, 255)), 2, cv2.LINE_AA)
    return np.clip(image + rng.normal(0, 2, image.shape), 0, 255).astype(np.uint8)


def draw_object(image, name, box, shade=40):
    """Draw an object that fills the box. A cart faces left; a house is symmetric."""
    x0, y0, x1, y1 = box

    def points(*shares):
        return np.round(np.array(shares) * (x1 - x0, y1 - y0) + (x0, y0)).astype(np.int32)

    if name == "house":
        outline = points(
            (0.5, 0), (1, 0.45), (0.85, 0.45), (0.85, 1), (0.15, 1), (0.15, 0.45), (0, 0.45)
        )
        cv2.fillPoly(image, [outline], shade, cv2.LINE_AA)
        cv2.rectangle(image, *points((0.4, 0.6), (0.6, 0.9)).tolist(), 230, -1)
        return
    body = points((0, 0.3), (0.6, 0.3), (0.6, 0), (1, 0), (1, 0.6), (0, 0.6))
    cv2.fillPoly(image, [body], shade, cv2.LINE_AA)
    for centre in points((0.22, 0.8), (0.78, 0.8)).tolist():
        cv2.circle(image, centre, round((y1 - y0) * 0.18), shade, 3, cv2.LINE_AA)


def scene(rng, name, width=160, height=120):
    """An image and the box of its one object; with no name, a negative and None."""
    image = clutter(rng, width, height)
    if name is None:
        return image, None
    tall = int(rng.integers(52, 72))
    wide = round(tall * (1.25 if name == "cart" else 1.0))
    x, y = int(rng.integers(2, width - wide - 2)), int(rng.integers(2, height - tall - 2))
    draw_object(image, name, (x, y, x + wide, y + tall), int(rng.integers(10, 70)))
    return image, (x, y, x + wide, y + tall)


def write_coco(path, scenes):
    """Write (image, [(name, box), ...]) pairs as a COCO file, with the images beside it."""
    (path.parent / "images").mkdir(parents=True, exist_ok=True)
    names = sorted({name for _, objects in scenes for name, _ in objects})
    images, annotations = [], []
    for number, (image, objects) in enumerate(scenes, 1):
        file_name = f"images/{path.stem}-{number}.png"
        cv2.imwrite(str(path.parent / file_name), image)
        size = {"width": image.shape[1], "height": image.shape[0]}
        images.append({"id": number, "file_name": file_name, **size})
        annotations += [
            {
                "image_id": number,
                "category_id": names.index(name) + 1,
                "bbox": [x0, y0, x1 - x0, y1 - y0],
            }
            for name, (x0, y0, x1, y1) in objects
        ]
    content = {
        "images": images,
        "annotations": [{"id": i, **entry} for i, entry in enumerate(annotations, 1)],
        "categories": [{"id": i, "name": name} for i, name in enumerate(names, 1)],
    }
    path.write_text(json.dumps(content))
    return path


def write_toy_data(folder):
    for seed, (split, each) in enumerate((("train", 9), ("test", 5))):
        rng = np.random.default_rng(seed)
        drawn = [(name, *scene(rng, name)) for name in (*CLASSES, None) * each]
        scenes = [(image, [(name, box)] if name else []) for name, image, box in drawn]
        write_coco(folder / f"{split}.json", scenes)
    return folder
