"""A span of a long recording is right, and does not depend on the rest of the file."""

import numpy as np
import pytest
from builders import encode, program, rows_by_id, signal, write_rows

import tfaudio_data as tad
from tfaudio_data.audio import probe, soundfile_decoder
from tfaudio_data.audio.decoding import decode

SPANS = [(0, 0.5), (0.01, 1), (17.003, 2), (59.5, 0.5), (33.3, 0.01)]
FFMPEG = {
    "vbr.mp3": ["-q:a", "7"],
    "bare.mp3": ["-b:a", "8k", "-write_xing", "0"],
    "a.ogg": ["-c:a", "libvorbis", "-q:a", "9", "-page_duration", "100000"],
    "a.opus": ["-b:a", "64k", "-compression_level", "0"],
}


@pytest.mark.parametrize("name", FFMPEG)
def test_spans_equal_the_whole_and_never_look_far_before_them(tmp_path, name, kernels, capfd):
    path = tmp_path / name
    program("ffmpeg", "-i", "-", *FFMPEG[name], path, stdin=encode(signal(960_000)))
    whole, rate = decode(data := path.read_bytes())
    rows = [{"audio_filepath": name, "offset": start, "duration": seconds} for start, seconds in SPANS]
    corpus = tad.open_corpus(write_rows(tmp_path / "m.json", rows))
    # Any pass over the headers from the start would stumble here.
    path.write_bytes(data[: len(data) // 10] + b"?" * (len(data) // 10) + data[len(data) // 10 * 2 :])
    loaded = rows_by_id(tad.Pipeline(corpus, sample_rate=rate))
    for utterance, (start, seconds) in zip(corpus, SPANS, strict=True):
        expected = whole[round(start * rate) :][: round(seconds * rate)]
        for found in (utterance.samples(), loaded[utterance.id]["inputs"][:, None]):
            np.testing.assert_allclose(found, expected, rtol=0, atol=2e-3 if name == "a.opus" else 1e-5)
    assert "error" not in capfd.readouterr().err


@pytest.mark.parametrize("options", [["-q:a", "7"], ["-ar", "44100", "-ac", "2"], ["-write_xing", "0"]])
@pytest.mark.parametrize("length", [9000, 9600])
def test_counting_an_mp3_s_frames_gives_the_length_that_decoding_does(tmp_path, options, length):
    program("ffmpeg", "-i", "-", *options, tmp_path / "a.mp3", stdin=encode(signal(length)))
    data = memoryview((tmp_path / "a.mp3").read_bytes())
    assert probe.probe(data).num_samples == len(soundfile_decoder.decode(data)[0])
