import importlib.util

import pytest
from builders import missing
from storage.web_server import serving

from tfaudio_data.storage import failures


@pytest.fixture
def web(tmp_path, monkeypatch):
    """Serves the folder `web.folder`."""
    if not importlib.util.find_spec("aiohttp"):
        missing("aiohttp")
    monkeypatch.setattr(failures, "FIRST_PAUSE_SECONDS", 0.001)
    (tmp_path / "web").mkdir()
    with serving(tmp_path / "web") as server:
        yield server
