import h5py
import numpy as np
import pytest
from builders import clips, encode, rows_by_id, signal
from reading import assert_samples, causes, copies_in, int16, peer, write_hdf

import tfaudio_data as tad

pytestmark = pytest.mark.filterwarnings("error::tfaudio_data.CorpusWarning")
WAVES = [signal(length, seed=length) for length in (700, 5000, 1200)]


def test_returnn_s_chunks_are_read_in_place_wherever_they_lie(tmp_path, decoder, cache_folder):
    waves = [signal(length, seed=length) for length in (2100, 400_000, 3000, 300_000)]
    writer = peer("returnn.datasets.hdf").SimpleHDFWriter(str(tmp_path / "a.hdf"), dim=1, ndim=2)
    for i, wave in enumerate(waves):
        writer.insert_batch(wave[None], [len(wave)], [f"é/{i}"], {"classes": np.arange(i + 1, dtype=np.int32)[None]})
    writer.close()
    corpus = tad.open_corpus(tmp_path / "a.hdf", sample_rate=16000)
    assert corpus._index["pieces_sizes"].max() > 32
    assert not copies_in(cache_folder)
    assert corpus.field("classes") == [[0], [0, 1], [0, 1, 2], [0, 1, 2, 3]]
    rows = rows_by_id(tad.Pipeline(corpus, decoder=decoder))
    for i, wave in enumerate(waves):
        np.testing.assert_array_equal(rows[f"é/{i}"]["inputs"], wave[:, 0])
    for record, wave in zip(corpus.dataset(), waves, strict=True):
        np.testing.assert_array_equal(tad.decode_audio(record["audio"])[0], wave)


@pytest.mark.parametrize(
    "storage", [{}, {"chunks": True}, {"compression": "gzip"}, {"compression": "lzf", "shuffle": True}]
)
@pytest.mark.parametrize(
    "stored",
    [
        int16,
        lambda x: int16(x)[:, 0],
        lambda x: int16(x).astype(">i2"),
        lambda x: int16(x).astype(np.int32),
        lambda x: int16(x).astype(np.int32) << 16,
        lambda x: x[:, 0],
        lambda x: x.astype(np.float64),
    ],
)
def test_each_type_and_storage_gives_the_same_samples(tmp_path, stored, storage):
    path = write_hdf(tmp_path / "a.hdf", {f"u{i}": stored(wave) for i, wave in enumerate(WAVES)}, **storage)
    corpus = tad.open_corpus(path, sample_rate=8000)
    assert corpus.durations.tolist() == [700 / 8000, 5000 / 8000, 1200 / 8000]
    assert_samples(corpus, WAVES)


def test_channels_in_chunks_of_their_own_are_not_mixed_up(tmp_path):
    stereo = signal(3000, 2)
    path = write_hdf(tmp_path / "data.hdf.1", {"a": int16(stereo)}, attributes={"sample_rate": 8000}, chunks=(500, 1))
    assert_samples(tad.open_corpus(path), [stereo])


def test_the_rate_is_asked_for_and_is_part_of_the_cache_s_key(tmp_path):
    path = write_hdf(tmp_path / "a.h5", {"a": WAVES[0]})
    with pytest.raises(tad.CorpusError, match=r"a.h5: .*Pass sample_rate="):
        tad.open_corpus(path)
    assert [tad.open_corpus(path, sample_rate=rate).sample_rates[0] for rate in (8000, 16000)] == [8000, 16000]


def test_streams_become_text_fields_and_features(tmp_path):
    frames = [np.random.default_rng(i).normal(size=(n, 12)).astype(np.float32) for i, n in enumerate((4, 9))]
    targets = {
        "orth": [np.frombuffer(text.encode(), np.uint8) for text in ("süß", "")],
        "speaker": [np.array([7]), np.array([9])],
        "features": frames,
    }
    audio = {name: np.frombuffer(data, np.uint8) for name, data in clips("ab").items()}
    corpus = tad.open_corpus(write_hdf(tmp_path / "a.hdf", audio, targets=targets))
    assert (corpus.texts, corpus.speakers, corpus.codecs) == (["süß", ""], [7, 9], ["flac"] * 2)
    np.testing.assert_equal([utterance.features() for utterance in corpus], frames)
    alone = tad.open_corpus(write_hdf(tmp_path / "b.hdf", dict(zip("ab", frames, strict=True))))
    assert (alone.codecs, alone.durations.tolist()) == (["none"] * 2, [0.04, 0.09])


def test_old_lengths_are_read_and_wrong_ones_refused(tmp_path):
    path = write_hdf(tmp_path / "a.hdf", {"a": WAVES[0], "b": WAVES[1]})
    with h5py.File(path, "r+") as file:
        del file["seqLengths"]
        file["seqLengths"] = [700, 5000]
    assert_samples(tad.open_corpus(path, sample_rate=8000), WAVES[:2])
    with h5py.File(path, "r+") as file:
        file["seqLengths"][0] = 699
    with pytest.raises(tad.CorpusError, match="add up to 5699, but it holds 5700"):
        tad.open_corpus(path, sample_rate=8000)


def test_an_empty_or_nan_sequence_costs_only_itself(tmp_path, capfd):
    nan = np.where(np.arange(700)[:, None] == 300, np.nan, WAVES[0]).astype(np.float32)
    path = write_hdf(tmp_path / "a.hdf", {"empty": WAVES[0][:0], "nan": nan, "good": WAVES[0]})
    assert causes(path, sample_rate=16000) == {"empty": "holds no samples"}
    with pytest.warns(tad.CorpusWarning):
        rows = rows_by_id(tad.Pipeline(tad.open_corpus(path, sample_rate=16000), on_error="skip"))
    assert {name: row["weight"] for name, row in rows.items()} == {"nan": 0, "good": 1}
    assert '"nan" holds samples that are NaN' in capfd.readouterr().err


@pytest.mark.parametrize(
    ("stored", "attributes", "storage"),
    [
        (lambda x: x, None, {}),
        (int16, None, {"compression": "gzip"}),
        (lambda x: int16(x)[:, 0], {"sample_rate": 16000}, {}),
        (lambda x: np.frombuffer(encode(x, codec="flac"), np.uint8), None, {}),
    ],
)
def test_joined_audio_is_an_audio_field(tmp_path, stored, attributes, storage):
    noisy = write_hdf(tmp_path / "noisy.hdf", {f"u{i}": -wave for i, wave in enumerate(WAVES)})
    clean = {f"u{i}": stored(WAVES[i]) for i in (2, 0, 1)}
    clean = write_hdf(tmp_path / "clean.hdf", clean, attributes=attributes, **storage)
    corpus = tad.open_corpus(noisy, join={"clean": clean}, sample_rate=16000)
    assert corpus.audio_fields == ["clean"] and not corpus.field_names
    np.testing.assert_equal([utterance.samples("clean") for utterance in corpus], WAVES)


@pytest.mark.parametrize("values", [np.float32([0.5, -2]), np.int16([3, -1] * 3000), np.uint8([104, 105])])
def test_joined_values_are_no_audio(tmp_path, values):
    audio, other = (write_hdf(tmp_path / name, {"a": each}) for name, each in (("a.hdf", WAVES[0]), ("b.hdf", values)))
    corpus = tad.open_corpus(audio, join={"x": other}, sample_rate=16000)
    assert corpus.field("x") == [values.tolist()] and not corpus.audio_fields
