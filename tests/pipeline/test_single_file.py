import numpy as np
import pytest
from builders import encode, rows_by_id, signal

import tfaudio_data as tad


def test_a_file_is_loaded_as_a_pipeline_gives_it(tmp_path):
    (path := tmp_path / "u.flac").write_bytes(encode(stereo := signal(5000, 2), 22050, "flac"))
    samples, rate = tad.load(path)
    assert rate == 22050 and samples.dtype == np.float32 and np.array_equal(samples, stereo.mean(axis=1))
    samples, rate = tad.load(str(path), 8000)
    (row,) = rows_by_id(tad.Pipeline(tad.open_corpus(path), sample_rate=8000)).values()
    assert rate == 8000 and np.array_equal(samples, row["inputs"])


def test_a_file_that_is_no_audio_is_named(tmp_path):
    (path := tmp_path / "notes.wav").write_text("no audio")
    with pytest.raises(tad.CorpusError, match=r"notes\.wav: the audio "):
        tad.load(path)
    with pytest.raises(FileNotFoundError):
        tad.load(tmp_path / "absent.wav")
