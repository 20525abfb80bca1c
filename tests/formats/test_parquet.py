import os

import numpy as np
import pytest
from builders import clips, encode, signal
from reading import assert_samples, causes, copies_in, opened, peer

import tfaudio_data as tad
from tfaudio_data.formats import parquet

pytestmark = pytest.mark.filterwarnings("error::tfaudio_data.CorpusWarning")
WAVES = [signal(4000 + 100 * i, seed=i) for i in range(3)]
FILES = list(clips("abc").values())


def write(path, columns, **options):
    peer("pyarrow.parquet").write_table(peer("pyarrow").table(columns), path, **options)
    return path


def test_what_datasets_wrote_is_read_at_the_rate_of_its_bytes(tmp_path):
    datasets = peer("datasets")
    audio = [{"bytes": data, "path": name} for data, name in zip(FILES, ("x/a.flac", "b.flac", None), strict=True)]
    dataset = datasets.Dataset.from_dict({"clip": audio, "sentence": ["é", "", None], "speaker_id": [3, 4, 5]})
    dataset.cast_column("clip", datasets.Audio(sampling_rate=8000, decode=False)).to_parquet(tmp_path / "train.parquet")
    corpus = tad.open_corpus(tmp_path)
    assert (corpus.ids, corpus.texts, corpus.speakers) == (["a", "b", "train-2"], ["é", "", None], [3, 4, 5])
    assert corpus.sample_rates.tolist() == [16000] * 3
    assert_samples(corpus, WAVES)


@pytest.mark.parametrize(
    ("options", "in_place"),
    [
        ({"compression": "none"}, True),
        ({"compression": "none", "use_dictionary": False, "row_group_size": 2, "data_page_version": "2.0"}, True),
        ({"compression": "snappy"}, False),
        ({"compression": "zstd", "row_group_size": 1}, False),
        ({"compression": "none", "use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}, False),
    ],
)
def test_only_what_has_no_byte_ranges_is_converted(tmp_path, cache_folder, options, in_place):
    order = [0, 1, 0, 2, 1]
    columns = {"id": list("vwxyz"), "audio": [{"bytes": FILES[i], "path": ""} for i in order]}
    assert_samples(tad.open_corpus(write(tmp_path / "a.parquet", columns, **options)), [WAVES[i] for i in order])
    assert bool(copies_in(cache_folder)) != in_place


def test_paths_plain_bytes_and_arrays_are_read(tmp_path):
    (tmp_path / "b.flac").write_bytes(FILES[1])
    mixed = [{"bytes": FILES[0], "path": None}, {"bytes": None, "path": "b.flac"}, None, {"bytes": b"", "path": None}]
    path = write(tmp_path / "a.parquet", {"id": [0, 1, 2, 3], "audio": mixed})
    assert causes(path) == {"2": "has no audio: its bytes and its path are null", "3": "is empty (0 bytes)"}
    assert opened(path)[0].ids == ["0", "1"]
    assert_samples(opened(path)[0], WAVES[:2])
    assert_samples(tad.open_corpus(write(tmp_path / "b.parquet", {"data": FILES, "path": list("abc")})), WAVES)
    arrays = [{"array": wave[:, 0].astype(np.float64), "sampling_rate": 8000} for wave in WAVES]
    assert_samples(tad.open_corpus(write(tmp_path / "c.parquet", {"audio": arrays})), WAVES)


def test_two_columns_of_audio_need_a_choice(tmp_path):
    path = write(tmp_path / "a.parquet", {"clean": FILES, "noisy": FILES[::-1]})
    with pytest.raises(tad.CorpusError, match=r"several columns may hold audio: clean, noisy"):
        tad.open_corpus(path)
    assert_samples(tad.open_corpus(path, columns={"audio": "noisy"}), WAVES[::-1])


@pytest.mark.parametrize(("num_samples", "kept"), [(64000, slice(32000, 48000)), (16000, slice(None))])
def test_times_cut_stored_audio_and_its_audio_fields_unless_that_is_done(tmp_path, num_samples, kept):
    waves = {"audio": signal(num_samples), "clean": signal(num_samples, seed=1)}
    row = {name: {"bytes": encode(wave), "path": None} for name, wave in waves.items()}
    table = peer("pyarrow").Table.from_pylist([row | {"begin_time": 2.0, "end_time": 3.0}])
    peer("pyarrow.parquet").write_table(table, tmp_path / "a.parquet")
    (utterance,) = tad.open_corpus(tmp_path / "a.parquet")
    np.testing.assert_equal([utterance.samples(), utterance.samples("clean")], [wave[kept] for wave in waves.values()])


def test_a_file_that_is_cut_while_it_is_indexed_kills_nothing(tmp_path, monkeypatch):
    sounds = [encode(signal(20000, seed=row)) for row in range(40)]
    path = write(tmp_path / "a.parquet", {"audio": sounds}, compression="none", use_dictionary=False)
    place = parquet._Column.place

    def cut_and_place(column, value):
        os.truncate(path, 100)
        return place(column, value)

    monkeypatch.setattr(parquet._Column, "place", cut_and_place)
    with pytest.raises(tad.CorpusError, match="cut short"):
        tad.open_corpus(path)
