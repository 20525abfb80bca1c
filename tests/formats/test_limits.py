"""Files that are cut short, damaged, or built to be expensive."""

import contextlib
import gzip
import tarfile
import tracemalloc
import zipfile

import h5py
import numpy as np
import pytest
import tensorflow as tf
from builders import clips, signal, write_oggzip, write_rows
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import causes, opened, peer, write_hdf, write_tar

import tfaudio_data as tad
from tfaudio_data.formats import find_sources
from tfaudio_data.formats.oggzip import parse_listing
from tfaudio_data.formats.parsing import limits, lines

AUDIO = clips("abc")


def write_tfrecord(path, compression=""):
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for data in AUDIO.values():
            example = tf.train.Example()
            example.features.feature["audio"].bytes_list.value.append(data)
            writer.write(example.SerializeToString())


def write_parquet(path):
    peer("pyarrow.parquet").write_table(peer("pyarrow").table({"audio": list(AUDIO.values())}), path)


MEMBERS = [(f"{name}.flac", data) for name, data in AUDIO.items()]
WRITERS = {
    "a.tar": lambda path: write_tar(path, MEMBERS),
    "a.tar.gz": lambda path: write_tar(path, MEMBERS, "w:gz"),
    "a.hdf": lambda path: write_hdf(path, {"a": signal(5000)}, attributes={"sample_rate": 8000}),
    "a.tfrecord": write_tfrecord,
    "a.tfrecord.gz": lambda path: write_tfrecord(path, "GZIP"),
    "a.parquet": write_parquet,
    "a.zip": lambda path: write_oggzip(path, AUDIO),
}


@pytest.mark.parametrize("share", [0.001, 0.3, 0.6])
@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_shard_is_an_error(tmp_path, name, share):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(tad.CorpusError, match=rf"{name}: .*cut short"):
        tad.open_corpus(path)


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "a.hdf"])
@settings(max_examples=25)
@given(st.integers(-400, 600), st.binary(min_size=1, max_size=4))
def test_damage_to_a_shard_s_structure_gives_a_corpus_or_our_error(tmp_path, name, at, junk):
    WRITERS[name](path := tmp_path / name)
    data = bytearray(path.read_bytes())
    data[at : at + len(junk) or None] = junk
    path.write_bytes(data)
    with contextlib.suppress(tad.CorpusError):
        assert 1 <= len(opened(path, reindex=True)[0]) <= 3


TOKENS = ["{", "}", "[", "]", '"', "'", ":", ",", "\t", " ", "\n", "a.wav", "|", "-1", "0.5", "null", "\0", "\\"]
TOKENS += [f'"{key}"' for key in ("id", "wav", "supervisions", "recording", "audio_filepath", "offset", "features")]
HEADS = {"a.json": "", "b.json": '{"a": {"wav":', "a.jsonl": '{"supervisions": [', "a.csv": "path,start,stop\n"}
HEADS |= {"a.tsv": "id\tpath\ttext\n", "wav.scp": "", "a.txt": "[{"}


@pytest.mark.parametrize("name", HEADS)
@settings(max_examples=60)
@given(st.lists(st.sampled_from(TOKENS), max_size=25))
def test_any_text_gives_entries_or_our_error(tmp_path, name, tokens):
    (tmp_path / "a").mkdir(exist_ok=True)
    (tmp_path / name).write_text(HEADS[name] + "".join(tokens))
    with contextlib.suppress(tad.CorpusError):
        for source in find_sources([tmp_path / name]):
            assert all(entry.id or entry.path or entry.problem for entry in source.list_entries(source))


@contextlib.contextmanager
def within_megabytes(limit):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < limit * 1e6
    finally:
        tracemalloc.stop()


def test_a_listing_is_parsed_in_memory_proportional_to_it():
    listing = repr([{"file": f"{i}.ogg", "text": "a few words", "duration": 1.5} for i in range(3000)])
    # The syntax tree of all of it takes 125 times its size. The cycles that ast.literal_eval leaves behind take up to
    # 15 times, if the collector does not run meanwhile.
    with within_megabytes(60 * len(listing) / 1e6):
        assert sum(1 for _ in parse_listing(listing)) == 3000
    wide = "[{'a': [" + "1," * 2_000_000 + "]}]"
    with within_megabytes(16), pytest.raises(ValueError, match="over the limit"):
        list(parse_listing(wide))


def bomb(path, size):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a.txt", bytes(size))
    elif path.suffix == ".hdf":
        with h5py.File(path, "w") as file:
            file.create_dataset("inputs", (2**40,), np.int16, compression="gzip")
            file["seqTags"], file["seqLengths"] = [b"a"], [2**40]
    elif path.suffix == ".tar":
        header = tarfile.TarInfo("pax")
        header.type, header.size = tarfile.XHDTYPE, 2**32
        path.write_bytes(header.tobuf(tarfile.USTAR_FORMAT) + bytes(2048))
    else:
        head, filler = {"a.json.gz": (b"[{", b" "), "a.jsonl.gz": (b"", b"\n")}.get(path.name, (b"", b"\0"))
        path.write_bytes(gzip.compress(head + filler * size))


@pytest.mark.parametrize("name", ["a.zip", "a.hdf", "a.tar", "a.tar.gz", "a.json.gz", "a.jsonl.gz"])
def test_a_small_file_that_claims_much_is_refused_in_little_memory(tmp_path, name, monkeypatch):
    for module in (limits, lines):
        monkeypatch.setattr(module, "FREE_INFLATED_BYTES", 1 << 20)
    bomb(tmp_path / name, 1 << 25)
    with within_megabytes(16), pytest.raises(tad.CorpusError, match="limit"):
        tad.open_corpus(tmp_path / name)


def test_a_long_line_is_refused_and_deep_nesting_costs_its_row(tmp_path, monkeypatch):
    (tmp_path / "a.flac").write_bytes(AUDIO["a"])
    nested = {depth: [[]] for depth in (90, 120)}
    for depth in nested:
        for _ in range(depth):
            nested[depth] = [nested[depth]]
    path = write_rows(tmp_path / "m.json", [{"audio_filepath": "a.flac", "x": value} for value in nested.values()])
    assert causes(path) == {"": "is nested deeper than the limit of 100 levels"}
    monkeypatch.setattr(lines, "MAX_LINE_CHARACTERS", 100)
    with pytest.raises(tad.CorpusError, match="line 1: it is over the limit of 100 characters"):
        tad.open_corpus(path, reindex=True)
