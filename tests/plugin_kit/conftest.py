import os
import sys

import pytest

from shapeyard.registry import PLUGINS_VARIABLE, installed


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder on the import path, and a registry that is forgotten afterwards."""
    folder = tmp_path / "site"
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    monkeypatch.setenv(PLUGINS_VARIABLE, "")
    installed.cache_clear()
    yield folder
    installed.cache_clear()
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]
