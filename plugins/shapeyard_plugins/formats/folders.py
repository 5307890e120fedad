"""A folder for each class, perhaps inside a folder for each split; or just images."""

from pathlib import Path

from shapeyard.data.collecting import Collector
from shapeyard.data.dataset import Dataset
from shapeyard.data.reader import Reader
from shapeyard.data.source import IMAGE_FOLDERS, Source
from shapeyard.errors import DataError

NEGATIVE_FOLDERS = frozenset({"background", "background_google"})
_ANNOTATION_SUFFIXES = (".json", ".xml", ".csv", ".tsv", ".yaml", ".yml", ".xlsx")


class ClassFolders(Reader):
    """An image's class is the outermost folder that tells it from others and is not a split."""

    priority = 0

    def recognises(self, source: Source) -> bool:
        return bool(source.images)

    def read(self, source: Source) -> Dataset:
        if not source.images:
            raise DataError(f"{source.given}: holds no images")
        found = Collector(source)
        places = _class_folders(source)
        labelled = any(name is not None for _, name in places.values())
        for path in source.images:
            split, name = places[path.parent]
            if name is None and labelled:
                found.unlabelled([path])
            else:
                negative = name is None or name.lower() in NEGATIVE_FOLDERS
                found.image(path, [split], tag=None if negative else name)
        for file in [] if source.is_file else source.files(*_ANNOTATION_SUFFIXES):
            if not source.head(file).lstrip().startswith(b"["):  # A list is our own predictions.
                found.problem(file, "is in no known annotation format; not read")
        return found.finish()


def _class_folders(source: Source) -> dict[Path, tuple[str | None, str | None]]:
    """The split and the class of each folder that holds images."""
    routes, splits = {}, {}
    for folder in {path.parent for path in source.images}:
        parts = folder.relative_to(source.root).parts
        above = [source.root.joinpath(*parts[: depth + 1]) for depth in range(len(parts))]
        marks = [source.folder_split(step) for step in above]
        splits[folder] = marks[-1] if marks else None
        # The first folder to have a split is the one that names it.
        naming = marks.index(marks[-1]) if splits[folder] else None
        routes[folder] = [
            part
            for depth, part in enumerate(parts)
            if depth != naming and part.lower() not in IMAGE_FOLDERS
        ]
    # Archives often wrap everything in one more folder.
    while True:
        deep = [route for route in routes.values() if route]
        wrappers = {route[0] for route in deep}
        if len(wrappers) != 1 or len({route[1] for route in deep if len(route) > 1}) < 2:
            break
        routes = {folder: route[1:] for folder, route in routes.items()}
    return {folder: (splits[folder], next(iter(route), None)) for folder, route in routes.items()}
