"""The XML of dlib's imglab: one file that lists images and their boxes."""

from shapeyard.data.collecting import Collector
from shapeyard.data.dataset import Dataset
from shapeyard.data.reader import Reader
from shapeyard.data.source import Source
from shapeyard.errors import DataError
from shapeyard_plugins.formats.parsing import is_set, number, read_xml, stated_size

_SIGN = rb"(?s)<dataset[\s>].*<images"


class DlibXml(Reader):
    """Boxes without a label are of the class `object`. Images without boxes are negatives."""

    priority = 65

    def recognises(self, source: Source) -> bool:
        return any(source.matching(_SIGN, ".xml"))

    def read(self, source: Source) -> Dataset:
        found = Collector(source)
        for file in [source.path] if source.is_file else source.matching(_SIGN, ".xml"):
            found.uses(file)
            root = read_xml(file)
            if root.tag != "dataset":
                raise DataError(f"{file}: not an imglab file: its root is <{root.tag}>")
            for place, node in enumerate(root.iterfind("images/image"), 1):
                if not (name := node.get("file")):
                    raise DataError(f"{file}: image number {place} has no file")
                size = stated_size(node.get("width"), node.get("height"))
                image = found.image(found.locate(file, name), [source.file_split(file)], size)
                for box in node.iterfind("box"):
                    x, y, width, height = (
                        number(box.get(key), f"{file}: the {key} of a box in {name}")
                        for key in ("left", "top", "width", "height")
                    )
                    label, ignored = box.findtext("label") or "", is_set(box.get("ignore"))
                    found.box(file, image, label, (x, y, x + width, y + height), ignored)
        found.rest_unlabelled()
        return found.finish()
