import numpy as np
import pytest
import soundfile

import tfaudio_data as tad
from tfaudio_data.ops import library


@pytest.fixture(params=["native", pytest.param("soundfile", marks=pytest.mark.slow)])
def path(request, monkeypatch):
    """The options of a pipeline on the native kernels, and on their twins in stock ops."""
    if request.param == "native":
        request.getfixturevalue("kernels")
    else:
        monkeypatch.setattr(library, "native", lambda: None)
    return {"decoder": request.param}


@pytest.fixture
def folder_of(tmp_path):
    """Writes clips as float WAV files `u0`, `u1` and so on."""

    def write(name, clips, rate=16000):
        (tmp_path / name).mkdir()
        for i, clip in enumerate(clips):
            soundfile.write(tmp_path / name / f"u{i}.wav", np.asarray(clip, np.float32), rate, "FLOAT")
        return tmp_path / name

    return write


@pytest.fixture
def with_values(folder_of):
    """A corpus of short clips with these fields."""

    def make(**fields):
        clips = [np.full(800 + 80 * i, 0.1) for i in range(len(next(iter(fields.values()))))]
        folder = folder_of(f"values{len(made)}", clips)
        made.append(folder)
        return tad.open_corpus(folder).with_fields(**fields)

    made = []
    return make
