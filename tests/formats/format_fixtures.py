"""Small data sets, written as labelling tools write them."""

import json

import numpy as np
from PIL import Image

from shapeyard.data.checking import check_images
from shapeyard.data.loading import load_dataset

BOX = [10, 20, 50, 60]


def picture(path, size=(100, 80), **options):
    """Smooth colours that differ with the file's name and folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(list(f"{path.parent.name}/{path.name}".encode()))
    coarse = Image.fromarray(rng.integers(0, 256, (6, 6, 3), np.uint8))
    coarse.resize(size, Image.Resampling.BICUBIC).save(path, **options)
    return path


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content, ensure_ascii=False)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def orientation(value):
    exif = Image.Exif()
    exif[274] = value
    return exif


def voc_object(name="cat", box=BOX, extra=""):
    keys = ("xmin", "ymin", "xmax", "ymax")
    corners = "".join(f"<{key}>{value}</{key}>" for key, value in zip(keys, box, strict=True))
    return f"<object>{extra}<name>{name}</name><bndbox>{corners}</bndbox></object>"


def voc(filename, *objects, size=(100, 80)):
    sides = "<size><width>{}</width><height>{}</height></size>".format(*size)
    return f"<annotation><filename>{filename}</filename>{sides}{''.join(objects)}</annotation>"


def coco(images, size=(100, 80)):
    """From {file name: [(class, [x0, y0, x1, y1]), ...]}."""
    names = sorted({name for objects in images.values() for name, _ in objects})
    return {
        "images": [
            {"id": number, "file_name": name, "width": size[0], "height": size[1]}
            for number, name in enumerate(images, 1)
        ],
        "annotations": [
            {"image_id": number, "category_id": names.index(name) + 1, "bbox": [x, y, r - x, b - y]}
            for number, objects in enumerate(images.values(), 1)
            for name, (x, y, r, b) in objects
        ],
        "categories": [{"id": number, "name": name} for number, name in enumerate(names, 1)],
    }


def labelme(image, *shapes, size=(100, 80)):
    return {"shapes": shapes, "imagePath": image, "imageWidth": size[0], "imageHeight": size[1]}


def shape(label, kind, *points, **extra):
    return {"label": label, "shape_type": kind, "points": points, **extra}


def pascal1(image, corners="(11, 21) - (50, 60)"):
    return (
        f'# PASCAL Annotation Version 1.00\n\nImage filename : "{image}"\n'
        "Image size (X x Y x C) : 100 x 80 x 3\n"
        'Objects with ground truth : 1 { "PAScat" }\n'
        f'Bounding box for object 1 "PAScat" (Xmin, Ymin) - (Xmax, Ymax) : {corners}\n'
    )


DLIB = (
    "<?xml version='1.0' encoding='UTF-8'?><dataset><images><image file='images/a.png'>"
    "<box top='20' left='10' width='40' height='40'><label>cat</label></box>"
    "</image></images></dataset>"
)
# For each text format, the files that say "images/a.png has a cat in BOX".
ONE_CAT = {
    "coco": {"all.json": coco({"images/a.png": [("cat", BOX)]})},
    "voc": {"Annotations/a.xml": voc("a.png", voc_object())},
    "yolo": {"labels/a.txt": "0 0.3 0.5 0.4 0.5\n", "data.yaml": "train: images\nnames: [cat]\n"},
    "labelme": {"images/a.json": labelme("a.png", shape("cat", "rectangle", BOX[:2], BOX[2:]))},
    "dlib": {"all.xml": DLIB},
    "csv": {"all.csv": "filename,class,xmin,ymin,xmax,ymax\nimages/a.png,cat,10,20,50,60\n"},
    "pascal1": {"Annotations/a.txt": pascal1("images/a.png")},
}


def one_cat(folder, format):
    """Write that data set, and return its annotation files."""
    picture(folder / "images/a.png")
    return [write(folder / name, content) for name, content in ONE_CAT[format].items()]


def checked(path, **options):
    return check_images(load_dataset(path, **options))


def objects(dataset):
    """{image name: [(class, box), ...]}."""
    return {
        sample.name: [
            (dataset.classes[label], box)
            for label, box in zip(sample.labels, sample.boxes.round(3).tolist(), strict=True)
        ]
        for sample in dataset.samples
    }


def problems(dataset):
    return "\n".join(map(str, dataset.problems))


def names(dataset):
    return sorted(sample.name for sample in dataset.samples)
