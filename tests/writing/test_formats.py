import io
import math
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
import soundfile
from builders import signal, write_manifest, write_rows, write_spans
from hypothesis import given, settings
from hypothesis import strategies as st
from writing_cases import FORMATS, ODD, assert_holds, read, rows, write

import tfaudio_data as tad

each_format = pytest.mark.parametrize("format", FORMATS)


def snr(found, wanted):
    return 10 * np.log10(np.sum(wanted**2) / np.sum((found - wanted) ** 2))


@each_format
@pytest.mark.parametrize("codec", ["wav", "flac"])
def test_lossless_codecs_keep_every_sample_also_of_mixed_rates_and_channels(tmp_path, format, codec):
    source = rows(7)
    source[2]["sample_rate"], source[3]["waveform"] = 8000, signal(900, 2)
    source[6]["waveform"] = signal(700, 3)
    assert len(write(source, tmp_path, format, codec, shard_size=2)) == 4
    assert_holds(tmp_path, source)


@each_format
@pytest.mark.parametrize(("codec", "name"), [("ogg", "vorbis"), ("opus", "opus")])
def test_lossy_codecs_keep_the_length_and_the_sound(tmp_path, format, codec, name):
    source = rows(2, 8000)
    write(source, tmp_path, format, codec)
    for utterance, row in zip(read(tmp_path), source, strict=True):
        assert utterance.codec == name
        assert snr(utterance.samples()[:, 0], row["waveform"]) > 12


@each_format
@pytest.mark.parametrize("codec", ["mp3", "ogg", "wav"])
def test_copy_keeps_the_bytes(tmp_path, format, codec):
    write(write_manifest(tmp_path / "in", [4000, 5000], codec), tmp_path / "out", format, "copy")
    assert [u.encoded() for u in read(tmp_path / "out")] == [
        (tmp_path / f"in/u{i}.{codec}").read_bytes() for i in (0, 1)
    ]


def test_copy_stores_a_span_as_flac_and_says_so(tmp_path):
    with pytest.warns(tad.CorpusWarning, match="2 utterance.*stored as FLAC"):
        write(write_spans(tmp_path, [800, 1600]), tmp_path / "out", codec="copy")
    short, _ = read(tmp_path / "out")
    np.testing.assert_array_equal(short.samples(), signal(1600)[:800])


@each_format
def test_any_id_text_and_speaker_survive_and_no_name_leaves_the_folder(tmp_path, format):
    source = [row | {"id": odd, "text": odd, "speaker": odd} for row, odd in zip(rows(len(ODD)), ODD, strict=True)]
    source = [rows(1)[0] | {"text": None, "speaker": None}, *source, rows(2)[1] | {"speaker": 7}]
    out = tmp_path / "a" / "out"
    shards = write(source, out, format, "flac")
    assert_holds(out, source)
    assert {path.parent for path in tmp_path.rglob("*") if path.is_file()} == {out}
    if format in ("shar", "webdataset", "oggzip"):
        with (zipfile.ZipFile if format == "oggzip" else tarfile.open)(shards[0]) as archive:
            names = archive.namelist() if format == "oggzip" else archive.getnames()
        assert all((out / name).resolve().is_relative_to(out) for name in names)


@each_format
@settings(max_examples=8)
@given(
    st.lists(st.tuples(st.text(), st.none() | st.text(), st.none() | st.text()), min_size=3, unique_by=lambda t: t[0])
)
def test_drawn_strings_survive(tmp_path_factory, format, strings):
    source = [rows(1, 100)[0] | dict(zip(("id", "text", "speaker"), each, strict=True)) for each in strings]
    assert_holds(write(source, tmp_path_factory.mktemp("out"), format, "wav"), source)


@each_format
def test_other_fields_and_repeated_ids_survive(tmp_path, format):
    fields = {"age": 41, "snr": 1e-5, "clean": True, "Odd Name": "x", "file": "f", "tags": [1, {"a": None}]}
    fields |= {"language": "de", "sentence": "no text", "big": 2**70, "infinite": math.inf, "label": "7"}
    write([row | fields | {"id": "same", "text": None} for row in rows(3)], tmp_path, format, "wav")
    with pytest.warns(tad.CorpusWarning, match="id"):
        found = read(tmp_path)
    assert [(u.id, u.text) for u in found] == [("same", None)] * 3
    assert found[2].fields == fields | {"speaker": "s0"}


def test_24_bits_stay_24_bits(tmp_path):
    samples = np.random.default_rng(0).integers(-(2**23), 2**23, 999, np.int32) << 8
    soundfile.write(tmp_path / "deep.wav", samples, 48000, "PCM_24")
    write(tmp_path / "deep.wav", tmp_path / "out")
    np.testing.assert_array_equal(
        soundfile.read(io.BytesIO(read(tmp_path / "out")[0].encoded()), dtype="int32")[0], samples
    )


@pytest.mark.parametrize(("rate_in", "rate_out"), [(44100, 16000), (8000, 16000), (48000, 22050)])
def test_resampling_gives_the_tone_at_the_new_rate(tmp_path, rate_in, rate_out):
    def tone(length, rate):
        return 0.5 * np.sin(2 * np.pi * 1000 * np.arange(length) / rate)

    write([(tone(10001, rate_in), rate_in)], tmp_path, sample_rate=rate_out)
    (utterance,) = read(tmp_path)
    length = math.floor(10001 * rate_out / rate_in + 0.5)
    assert (utterance.sample_rate, utterance.num_samples) == (rate_out, length)
    assert snr(utterance.samples()[500:-500, 0], tone(length, rate_out)[500:-500]) > 80


def test_changes_that_were_not_asked_for_are_told(tmp_path):
    with pytest.warns(tad.CorpusWarning, match='"loud".*WAV of floats'):
        write([("loud", np.full(99, 1.5))], tmp_path / "a", sample_rate=8000)
    with pytest.warns(tad.CorpusWarning, match="rate that Opus lacks"):
        write([(signal(2205), 22050)], tmp_path / "b", codec="opus")
    assert tad.open_corpus(tmp_path / "b").num_samples.tolist() == [2400]


@each_format
def test_stored_features_are_those_of_the_stored_audio(tmp_path, format):
    front_end = tad.LogMel(20)
    write(rows(2), tmp_path / "a", format, "ogg", features=front_end)
    write(tmp_path / "a", tmp_path / "b", "webdataset", features="stored")
    for utterance, again in zip(read(tmp_path / "a"), read(tmp_path / "b"), strict=True):
        np.testing.assert_allclose(utterance.features(), front_end(utterance.samples()[:, 0]), atol=2e-3)
        np.testing.assert_array_equal(again.features(), utterance.features())
        assert again.frame_shift == pytest.approx(0.01)


@pytest.mark.parametrize("format", [*FORMATS, "hdf_encoded"])
def test_shards_of_the_first_release_still_open(format):
    """The files are never written anew. They hold `rows(3, 480)` with the strings below, and counted features."""
    folder = Path(__file__).parent / "released" / format
    source = rows(3, 480)
    source[1] |= {"id": "../é.1", "text": " it's\n😀", "speaker": 7}
    source[2] |= {"text": None, "speaker": None}
    for i, row in enumerate(source):  # in integers, which no NumPy release changes
        row["waveform"] = (np.arange(480 + i) * (i + 3) % 200 - 100).astype(np.float32) / 256
    assert_holds(folder, source)
    for i, utterance in enumerate(read(folder)):
        np.testing.assert_array_equal(utterance.features(), np.arange(6).reshape(3, 2) + i)
        assert (utterance.frame_shift, utterance.fields["age"]) == (pytest.approx(0.01), 40 + i)


def test_a_view_is_written_as_it_is(tmp_path):
    corpus = tad.open_corpus(write(rows(6), tmp_path / "all", shard_size=2))
    write(corpus.filter(lambda utterance: utterance.speaker == "s1"), tmp_path / "out", "oggzip", "copy")
    assert_holds(tmp_path / "out", rows(6)[1::2])


def test_a_cut_at_another_speed_is_written_at_its_recordings_rate(tmp_path):
    soundfile.write(tmp_path / "a.wav", 0.5 * np.sin(2 * np.pi * 1000 * np.arange(17600) / 16000), 16000)
    source = {"type": "file", "channels": [0], "source": str(tmp_path / "a.wav")}
    recording = {"id": "r", "sources": [source], "sampling_rate": 16000, "num_samples": 16000, "duration": 1.0}
    recording["transforms"] = [{"name": "Speed", "kwargs": {"factor": 1.1}}]
    cut = {"id": "c", "start": 0, "duration": 1.0, "channel": 0, "type": "MonoCut", "recording": recording}
    write(write_rows(tmp_path / "cuts.jsonl", [cut]), tmp_path / "out")
    (utterance,) = read(tmp_path / "out")
    assert (utterance.sample_rate, utterance.num_samples) == (16000, 16000)
    assert np.abs(np.fft.rfft(utterance.samples()[:, 0])).argmax() == 1100
