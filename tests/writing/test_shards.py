import subprocess
import sys
import threading

import numpy as np
import pytest
import tensorflow as tf
from builders import signal, write_manifest
from writing_cases import FORMATS, assert_holds, contents, read, rows, write

import tfaudio_data as tad
from tfaudio_data.writing import codecs


def inodes(folder):
    return {file.name: (file.stat().st_ino, file.stat().st_mtime_ns) for file in folder.iterdir()}


def test_the_forms_of_an_array(tmp_path):
    waveform = signal(500)[:, 0]
    integers = (waveform * 32768).astype(np.int16)
    source = [
        waveform.astype(np.float64),
        ("a", integers, "hello", "s"),
        (integers.astype(np.int32) << 16, 8000),
        {"audio": {"array": list(waveform), "sampling_rate": 8000}, "text": b"\xc3\xa9", "id": np.int64(5)},
        {"waveform": tf.constant(waveform), "text": tf.constant("t"), "speaker": np.str_("n")},
    ]
    write(iter(source), tmp_path, sample_rate=8000)
    strings = [
        ("00000000", None, None),
        ("a", "hello", "s"),
        ("00000002", None, None),
        ("5", "é", None),
        ("00000004", "t", "n"),
    ]
    same = {"waveform": waveform, "sample_rate": 8000}
    assert_holds(tmp_path, [dict(zip(("id", "text", "speaker"), each, strict=True)) | same for each in strings])


def test_a_source_may_reuse_its_array(tmp_path):
    def source(buffer=np.zeros(10)):  # noqa: B008
        for i in range(4):
            buffer[:] = i / 8
            yield buffer

    write(source(), tmp_path, sample_rate=8000)
    assert [utterance.samples()[0, 0] for utterance in read(tmp_path)] == [0, 0.125, 0.25, 0.375]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([np.zeros(9)], {}, "item 0 of the source: its rate is not known"),
        ([(np.zeros((2, 900)), 8000)], {}, "Transpose it"),
        ([(np.arange(9), 8000)], {}, "but is int64"),
        ([{"wave": np.zeros(9)}], {}, "has no waveform"),
        ([(np.zeros(0), 8000)], {}, "holds no samples"),
        ([("n", np.full(9, np.nan), 8000)], {}, 'utterance "n" holds samples that are NaN'),
        ([(np.zeros((99, 9)), 8000)], {}, "9 channel.*flac cannot hold"),
        ([(np.zeros(99), 384000)], {"codec": "ogg"}, "ogg cannot hold"),
        ([], {}, "source is empty"),
        (rows(1), {"features": "stored"}, "has no stored features"),
        (rows(1), {"format": "zip"}, "format must be one of"),
        (rows(1), {"codec": "opus", "sample_rate": 44100}, "With Opus, sample_rate must be"),
        (rows(1), {"part": "5/4"}, "part must be"),
        (rows(1), {"shard_size": 0}, "shard_size must be"),
    ],
)
def test_bad_input_is_named_and_leaves_no_file(tmp_path, source, options, message):
    with pytest.raises((ValueError, tad.CorpusError), match=message):
        write(source, tmp_path, **options)
    assert not contents(tmp_path)


@pytest.fixture(params=["corpus", "arrays"])
def source(request, tmp_path):
    if request.param == "arrays":
        return rows(11)
    return tad.open_corpus(write(rows(11), tmp_path / "source", "webdataset"))


def test_shuffling_mixes_all_shards_by_the_seed(tmp_path, source):
    orders = []
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        write(source, tmp_path / name, shard_size=4, shuffle=True, seed=seed)
        orders.append([int(name[1:]) for name in tad.open_corpus(tmp_path / name).ids])
    assert orders[0] == orders[1] != orders[2]
    assert sorted(orders[0]) == list(range(11))
    assert set(orders[0][:4]) != {0, 1, 2, 3}
    assert_holds(tmp_path / "a", [rows(11)[i] for i in orders[0]])


@pytest.mark.parametrize("parts", [["3/3", "1/3", "2/3"], [(0, 2), (1, 2)], [f"{k}/8" for k in range(1, 9)]])
def test_the_parts_together_are_the_whole(tmp_path, source, parts):
    options = {"shard_size": 2, "shuffle": True}
    whole = write(source, tmp_path / "whole", threads=1, **options)
    written = [write(source, tmp_path / "parts", part=part, **options) for part in parts]
    assert sorted(path.name for paths in written for path in paths) == [path.name for path in whole]
    assert max(map(len, written)) == -(-6 // len(parts))
    assert contents(tmp_path / "parts") == contents(tmp_path / "whole")


def test_a_part_with_overwrite_leaves_the_others_alone(tmp_path, source):
    write(rows(20), tmp_path / "out", "tfrecord", shard_size=1)
    for part in ("1/2", "2/2"):
        write(source, tmp_path / "out", shard_size=3, part=part, overwrite=True)
    assert len(contents(tmp_path / "out")) == 8
    assert_holds(tmp_path / "out", rows(11))


@pytest.mark.parametrize("format", FORMATS)
def test_a_corpus_is_never_overwritten_unasked(tmp_path, source, format):
    out = tmp_path / "out"
    write(source, out, format, "flac", shard_size=4)
    before = inodes(out)
    assert write(source, out, format, "flac", shard_size=4).kept == 3
    quieter = [row | {"waveform": row["waveform"] / 2} for row in rows(11)]
    edited = tad.open_corpus(write(quieter, tmp_path / "edited", "webdataset"))
    for other in (quieter, edited, rows(8)):
        with pytest.raises(tad.CorpusError, match=r"it exists.*--overwrite"):
            write(other, out, format, "flac", shard_size=4)
    for options in ({"codec": "wav"}, {"shuffle": True}, {"format": "hdf" if format == "shar" else "shar"}):
        with pytest.raises(tad.CorpusError, match=r"other settings.*--overwrite"):
            write(source, out, **{"format": format, "codec": "flac", "shard_size": 4} | options)
    assert inodes(out) == before
    write(rows(2), out, "hdf", overwrite=True)
    assert list(contents(out)) == ["shard-000000.hdf"]


@pytest.mark.filterwarnings("ignore:.*stay beside")
def test_overwrite_spares_other_files_the_source_and_what_it_cannot_replace(tmp_path):
    (tmp_path / "backup.202401.tar").write_text("mine")
    with pytest.raises(tad.CorpusError, match=r"not empty: it holds backup.202401.tar"):
        write(rows(), tmp_path)
    with pytest.warns(tad.CorpusWarning, match="stay beside the new ones"):
        shards = write(rows(), tmp_path, overwrite=True)
    before = contents(tmp_path)
    with pytest.raises(tad.CorpusError, match="part of the source"):
        write(shards, tmp_path, "hdf", overwrite=True)
    with pytest.raises(tad.CorpusError, match="no samples"):
        write([(np.zeros(0), 8000)], tmp_path, overwrite=True)
    assert contents(tmp_path) == before
    assert before["backup.202401.tar"] == b"mine"


HANGS_IN_THE_THIRD_SHARD = """
import itertools, os, sys, time
from tfaudio_data.cli import main
from tfaudio_data.writing import writer
if sys.argv.pop(1) == "named":
    del os.O_TMPFILE
good, count = writer.Writer._good, itertools.count()
def hanging(self, results):
    for result in good(self, results):
        if next(count) == 8:
            print("hanging", flush=True)
            time.sleep(100)
        yield result
writer.Writer._good = hanging
main(sys.argv[1:])
"""


@pytest.mark.parametrize(("format", "drafts"), [*((format, "unnamed") for format in FORMATS), ("shar", "named")])
def test_a_killed_run_leaves_whole_shards_and_the_next_goes_on(tmp_path, format, drafts):
    source, out = write(rows(11, 9000), tmp_path / "source"), tmp_path / "out"
    arguments = ["pack", source[0].parent, out, "--format", format, "--codec", "wav", "--shard-size", "3"]
    command = [sys.executable, "-c", HANGS_IN_THE_THIRD_SHARD, drafts, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        line = process.stdout.readline()
        process.kill()
    assert line == b"hanging\n"
    with pytest.raises(tad.CorpusError, match="the pack goes on after this shard"):
        tad.open_corpus(out)
    assert_holds(out, rows(6, 9000), allow_missing=True)
    done = {name: inode for name, inode in inodes(out).items() if not name.startswith(".")}
    assert len(done) == (4 if format == "shar" else 2)

    again = write(source, out, format, "wav", shard_size=3)
    assert (again.kept, again.num_utterances) == (2, 5)
    assert done.items() <= inodes(out).items()
    assert len(inodes(out)) == 2 * len(done)
    assert_holds(out, rows(11, 9000))


def test_a_shar_shard_that_lacks_a_file_is_written_again(tmp_path, source):
    write(source, out := tmp_path / "out", shard_size=4)
    whole = contents(out)
    (out / "cuts.000001.jsonl.gz").unlink()
    assert write(source, out, shard_size=4).kept == 2
    assert contents(out) == whole


def test_an_iterable_goes_on_after_it_failed(tmp_path):
    def failing():
        yield from rows(7)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write(failing(), tmp_path, shard_size=3)
    assert write(rows(8), tmp_path, shard_size=3).kept == 2
    assert_holds(tmp_path, rows(8))


@pytest.mark.parametrize("format", FORMATS)
def test_a_bad_utterance_stops_the_run_or_costs_only_itself(tmp_path, format):
    manifest, out = write_manifest(tmp_path / "in", [9000] * 4, "flac"), tmp_path / "out"
    whole = (tmp_path / "in/u1.flac").read_bytes()
    (tmp_path / "in/u1.flac").write_bytes(whole[:500] + bytes(100) + whole[600:])  # only decoding shows this
    with pytest.raises(tad.CorpusError, match=r'u1.flac: utterance "u1" is '):
        write(manifest, out, format, "copy", shard_size=1)
    with pytest.warns(tad.CorpusWarning, match='"u1" is '):
        written = write(manifest, out, format, "copy", shard_size=1, on_error="skip")
    assert (written.kept, [problem.id for problem in written.skipped]) == (1, ["u1"])
    with pytest.warns(tad.CorpusWarning, match="lists no utterances"):
        corpus = tad.open_corpus(out)
    assert (corpus.ids, corpus.problems) == (["u0", "u2", "u3"], [])


def test_one_shard_is_encoded_by_all_threads_at_once(tmp_path, monkeypatch):
    barrier, real = threading.Barrier(3, timeout=60), codecs.encode
    monkeypatch.setattr("loky.cpu_count", lambda: 3)
    monkeypatch.setattr(codecs, "encode", lambda *args: (barrier.wait(), real(*args))[1])
    write(rows(6), tmp_path)
    assert_holds(tmp_path, rows(6))
