"""Downloading public data sets."""

import shutil
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from shapeyard.context import Reporter
from shapeyard.data.dataset import Dataset
from shapeyard.data.writing import check_target, staged
from shapeyard.errors import DataError


@dataclass(frozen=True)
class Download:
    """A zip file, and the tar files inside it that hold the data."""

    url: str
    sha256: str
    archives: tuple[str, ...]
    credit: str


DOWNLOADS = {
    "caltech101": Download(
        "https://data.caltech.edu/records/mzrjq-6wc02/files/caltech-101.zip",
        "331234750fc7f77520e50d9565e8b6907b03565e30320da1401130db08c61f91",
        ("caltech-101/101_ObjectCategories.tar.gz", "caltech-101/Annotations.tar"),
        "Caltech-101 is by Fei-Fei, Fergus and Perona, under CC BY 4.0",
    )
}


def fetch(
    name: str, folder: Path, url: str | None = None, reporter: Reporter | None = None
) -> None:
    """Download, check and unpack a data set into a new folder, all or nothing.

    `url` is a mirror, whose file must have the same checksum.
    """
    import pooch

    if name not in DOWNLOADS:
        raise DataError(f"there is no data set {name!r}; choose from {', '.join(DOWNLOADS)}")
    download = DOWNLOADS[name]
    url = url or download.url
    check_target(folder, Dataset([], ()), folder=True)
    (reporter or Reporter()).note(f"Downloading {url}")
    with staged(folder, folder=True) as partial:
        scratch, logger = partial / ".download", pooch.get_logger()
        logger.disabled, was_disabled = True, logger.disabled
        try:
            archive = pooch.retrieve(url, f"sha256:{download.sha256}", "data.zip", scratch)
        except (OSError, ValueError) as error:
            raise DataError(f"{url}: the download failed, and nothing was kept: {error}") from None
        finally:
            logger.disabled = was_disabled
        with zipfile.ZipFile(archive) as outer:
            for member in download.archives:
                with outer.open(member) as file, tarfile.open(fileobj=file, mode="r|*") as inner:
                    inner.extractall(partial, filter="data")
        shutil.rmtree(scratch)
