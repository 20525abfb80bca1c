import numpy as np
import pytest
import soundfile

from tfaudio_data.ops import library


@pytest.fixture(params=["wide", "portable", "stock"])
def ops(request, monkeypatch):
    """Runs a test with each set of kernels, and with their twins in stock ops."""
    if request.param == "stock":
        monkeypatch.setattr(library, "native", lambda: None)
        yield
        return
    symbols = request.getfixturevalue("kernels").symbols
    symbols.tfaudio_use_simd(request.param == "wide")
    yield
    symbols.tfaudio_use_simd(True)


@pytest.fixture
def folder_of(tmp_path):
    """Writes clips as float WAV files."""

    def write(name, *clips, rate=16000):
        (tmp_path / name).mkdir()
        for i, clip in enumerate(clips):
            soundfile.write(tmp_path / name / f"{name}{i}.wav", np.asarray(clip, np.float32), rate, "FLOAT")
        return tmp_path / name

    return write
