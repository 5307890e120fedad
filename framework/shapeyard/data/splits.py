"""Telling a split from a name such as `instances_val2017` or `TestImages`."""

import re
from functools import lru_cache

_SPLITS = {
    "train": "train",
    "training": "train",
    "trainset": "train",
    "trainval": "trainval",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "valset": "val",
    "test": "test",
    "testing": "test",
    "testset": "test",
}
_FILLERS = {"annotations", "data", "images", "img", "imgs", "labels", "set", "split"}


def words(name: str) -> list[str]:
    """The lower-case words of a file name, parted at digits, punctuation and capitals."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


@lru_cache(maxsize=4096)
def split_word(name: str) -> str | None:
    """`train`, `trainval`, `val` or `test`, if the name says just one of them."""
    found = {_SPLITS[word] for word in words(name) if word in _SPLITS}
    if found == {"train", "val"}:
        return "trainval"
    return found.pop() if len(found) == 1 else None


@lru_cache(maxsize=4096)
def says_only_split(name: str) -> bool:
    """True of `test_images`, and false of `test_tubes`."""
    return all(word in _SPLITS or word in _FILLERS for word in words(name))
