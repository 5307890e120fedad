import os
from pathlib import Path

import pytest
from hypothesis import settings
from typer.testing import CliRunner

from toy import write_toy_data

settings.register_profile("shapeyard", deadline=None, derandomize=True, database=None)
settings.load_profile("shapeyard")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHAPEYARD_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("SHAPEYARD_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SHAPEYARD_DATA does not name a folder")
    return Path(folder)


@pytest.fixture(scope="session")
def cli():
    from shapeyard.cli import app

    def run(*args):
        return CliRunner().invoke(app, [str(arg) for arg in args], catch_exceptions=False)

    return run


@pytest.fixture(scope="session")
def toy_data(tmp_path_factory):
    """A folder with train.json and test.json: `cart` and `house`, among scribbles."""
    return write_toy_data(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="session")
def toy_model(toy_data):
    import shapeyard

    return shapeyard.train("fast", shapeyard.load_dataset(toy_data / "train.json"), jobs=1)
