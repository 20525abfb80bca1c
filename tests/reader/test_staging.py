"""The file cache under a running pipeline."""

import gc
import os
import shutil
import threading
import time
import weakref
from collections import Counter

import pytest
import tensorflow as tf
from builders import batches, clips, encode, rows_by_id, same_batches, signal, write_manifest, write_oggzip
from cache_users import User, copies, small_disk

import tfaudio_data as tad
from tfaudio_data import storage
from tfaudio_data.cache.files import queue as file_cache_queue
from tfaudio_data.cache.files import stager as file_cache_stager

SHARDS, ROWS = 12, 8
OPTIONS = {"speeds": (0.9, 1.0, 1.1), "batch_size": 4, "num_buckets": 1, "shuffle_shards": 2, "threads": 1}


@pytest.fixture
def zips(tmp_path):
    names = [[f"s{shard}u{row}" for row in range(ROWS)] for shard in range(SHARDS)]
    return [write_oggzip(tmp_path / "zips" / f"{i:02d}.zip", clips(names[i], "wav")) for i in range(SHARDS)]


@pytest.fixture
def copied(monkeypatch, tmp_path):
    """The sources that were read from end to end, in order."""
    paths, chunks = [], storage.chunks

    def watched(path):
        if path.startswith(str(tmp_path)):  # an earlier test's pipeline may still be copying ahead
            paths.append(path)
        return chunks(path)

    monkeypatch.setattr(storage, "chunks", watched)
    return paths


def soon(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def shards_in_turn(pipeline, zips, epoch, start_step=0):
    rows = [row for batch in pipeline.batch_indices(epoch)[start_step:] for row in batch if row >= 0]
    return list(dict.fromkeys(str(zips[row // ROWS]) for row in rows))


def ruin_unnoticed(path):
    status = path.stat()
    path.write_bytes(bytes(status.st_size))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def ops_in(dataset):
    graph = tf.compat.v1.GraphDef.FromString(dataset._as_serialized_graph().numpy())
    return {node.op for function in graph.library.function for node in function.node_def}


def test_batches_are_the_same_and_come_from_copies_made_once(zips, copied, decoder):
    corpus, options = tad.open_corpus(zips), OPTIONS | {"decoder": decoder, "fixed_shapes": True, "num_buckets": 3}
    plain, staged = tad.Pipeline(corpus, **options), tad.Pipeline(corpus, file_cache=True, **options)
    expected = [batches(plain, epoch) for epoch in range(2)]
    assert not copied
    assert same_batches(batches(staged, 0), expected[0])
    for path in zips[:6]:
        ruin_unnoticed(path)
    zips[6].unlink()
    assert same_batches(batches(staged, 1, start_step=3), expected[1][3:])
    assert sorted(copied) == list(map(str, zips))
    if decoder == "native":
        assert ["PyFunc" in ops_in(pipeline.epoch(0)) for pipeline in (plain, staged)] == [False, True]


def test_shards_are_copied_in_turn_ahead_of_training_and_across_the_border(zips, copied, tmp_path):
    cache = tad.FileCache(tmp_path / "cache", threads=1, max_bytes=7.5 * zips[0].stat().st_size)
    pipeline = tad.Pipeline(tad.open_corpus(zips), file_cache=cache, **OPTIONS)
    turns = shards_in_turn(pipeline, zips, 0)
    steps = iter(pipeline.epoch(0))
    next(steps)
    # Training stands still after one batch. Its buffers hold the next five, which end in the second window.
    assert soon(lambda: set(turns[:6]) <= set(copied))
    assert not set(turns[8:]) & set(copied)
    list(steps)
    assert Counter(copied[:SHARDS]) == Counter(turns)
    following = shards_in_turn(pipeline, zips, 1)[:2]
    assert set(following) & set(turns[:5])  # which had to make room
    assert soon(lambda: all(cache.find(path, storage.version(path)) for path in following))
    assert sum(path.stat().st_size for path in copies(cache.folder)) <= cache.max_bytes


def test_a_resumed_epoch_does_not_copy_the_shards_that_it_skips(zips, copied):
    pipeline = tad.Pipeline(tad.open_corpus(zips), file_cache=tad.FileCache(threads=1), **OPTIONS)
    steps = iter(pipeline.epoch(0, start_step=8))
    next(steps)
    due = shards_in_turn(pipeline, zips, 0, 8)
    assert soon(lambda: set(due[:6]) <= set(copied))
    assert set(copied) <= set(due)


def test_a_small_disk_gives_the_same_batches_whether_it_holds_many_shards_or_none(zips, tmp_path):
    corpus = tad.open_corpus(zips)
    expected = batches(tad.Pipeline(corpus, **OPTIONS))
    with small_disk(tmp_path / "disk", 3 * zips[0].stat().st_size) as disk:
        pipeline = tad.Pipeline(corpus, file_cache=tad.FileCache(disk, max_bytes=1e9, min_free_bytes=0), **OPTIONS)
        (disk / "not ours").write_bytes(bytes(shutil.disk_usage(disk).free))
        with pytest.warns(tad.CorpusWarning, match="is read from its source"):
            assert same_batches(batches(pipeline), expected)
        assert not copies(disk)
        (disk / "not ours").unlink()
        time.sleep(file_cache_queue.PAUSE_SECONDS)
        assert same_batches(batches(pipeline), expected)
        assert copies(disk)


def test_another_process_evicts_shards_only_when_training_is_done_with_them(zips, tmp_path, monkeypatch):
    limit = int(2.5 * zips[0].stat().st_size)
    pipeline = tad.Pipeline(
        tad.open_corpus(zips[:2]), file_cache=tad.FileCache(tmp_path, max_bytes=limit), **OPTIONS | {"batch_size": 1}
    )
    other = User(tmp_path, max_bytes=limit)
    try:
        steps = iter(pipeline.epoch(0))
        next(steps)
        assert soon(lambda: len(copies(tmp_path)) == 2)
        assert not other("read", zips[2])["cached"]
        list(steps)
        assert soon(lambda: other("read", zips[2])["cached"])

        monkeypatch.setattr(file_cache_stager, "IDLE_SECONDS", 0.2)
        abandoned = tad.Pipeline(tad.open_corpus(zips), file_cache=tad.FileCache(tmp_path, max_bytes=limit), **OPTIONS)
        next(iter(abandoned.epoch(0)))
        shutil.copy(zips[0], tmp_path / "new.zip")
        assert soon(lambda: other("read", tmp_path / "new.zip")["cached"])
    finally:
        other.kill()


def test_training_does_not_wait_for_a_frozen_process_or_a_copy_that_takes_long(zips, tmp_path, monkeypatch):
    corpus, frozen, go_on, chunks = tad.open_corpus(zips), User(tmp_path), threading.Event(), storage.chunks
    monkeypatch.setattr(file_cache_queue, "PATIENCE_SECONDS", 0.1)
    monkeypatch.setattr(storage, "chunks", lambda path: chunks(path) if path != str(zips[1]) or go_on.wait() else ())
    try:
        frozen("stall", zips[0])
        staged = batches(tad.Pipeline(corpus, file_cache=tad.FileCache(tmp_path), **OPTIONS))
    finally:
        go_on.set()
        frozen.kill()
    assert same_batches(staged, batches(tad.Pipeline(corpus, **OPTIONS)))


def test_deleting_the_cache_between_batches_costs_only_time(zips, tmp_path):
    corpus = tad.open_corpus(zips[:2])
    pipeline = tad.Pipeline(corpus, file_cache=tad.FileCache(tmp_path / "cache"), **OPTIONS)
    expected = batches(pipeline)
    shutil.rmtree(tmp_path / "cache")
    assert same_batches(batches(pipeline), expected)
    assert len(copies(tmp_path / "cache")) == 2


def test_a_changed_shard_is_reported_by_its_own_name_and_read_anew_once_it_is_indexed(zips):
    pipeline = tad.Pipeline(tad.open_corpus(zips[:2]), file_cache=True, **OPTIONS)
    batches(pipeline)
    write_oggzip(zips[0], {f"s0u{row}": encode(-signal(4000 + 100 * row, seed=row)) for row in range(ROWS)})
    with pytest.raises(tf.errors.OpError, match=f"{zips[0]}: .* has changed since it was indexed"):
        batches(pipeline, 1)
    row = rows_by_id(tad.Pipeline(tad.open_corpus(zips[:2]), file_cache=True))["s0u0"]
    assert (row["inputs"] == -signal(4000)[:, 0]).all()


def test_loose_files_are_staged_one_by_one_and_checked_in_each_epoch(tmp_path, copied, cache_folder):
    corpus = tad.open_corpus(write_manifest(tmp_path, [4000] * 20))
    pipeline = tad.Pipeline(corpus, file_cache=True, cache="decoded", batch_size=4, on_error="skip")
    assert all((row["inputs"] == signal(4000, seed=i)[:, 0]).all() for i, row in by_number(pipeline, 0))
    assert len(copied) == len(copies(cache_folder)) == 20
    (tmp_path / "u3.wav").write_bytes(encode(signal(4000, seed=99)))
    (tmp_path / "u4.wav").unlink()
    rows = dict(by_number(pipeline, 1))
    assert (rows[3]["inputs"] == signal(4000, seed=99)[:, 0]).all()
    assert [i for i, row in rows.items() if not row["weight"]] == [4]
    assert copied[20:] == [str(tmp_path / "u3.wav")]


def by_number(pipeline, epoch):
    return [(int(name[1:]), row) for name, row in rows_by_id(pipeline, epoch).items()]


def test_a_pipeline_that_is_dropped_in_mid_epoch_is_freed(zips):
    pipeline = tad.Pipeline(tad.open_corpus(zips), file_cache=True, **OPTIONS)
    steps, gone = iter(pipeline.epoch(0)), []
    next(steps)
    weakref.finalize(pipeline, gone.append, True)
    del pipeline, steps
    assert soon(lambda: gc.collect() >= 0 and gone)


def test_a_path_is_no_file_cache(zips):
    with pytest.raises(ValueError, match=r"file_cache must be .* but is '/scratch'"):
        tad.Pipeline(tad.open_corpus(zips[0]), file_cache="/scratch")


@pytest.mark.thorough
def test_a_rank_copies_its_own_shards_across_sub_epochs_and_a_stream_stays_the_same(zips, copied):
    corpus, options = tad.open_corpus(zips), OPTIONS | {"rank": 1, "num_ranks": 2, "sub_epochs": 3}
    plain, staged = tad.Pipeline(corpus, **options), tad.Pipeline(corpus, file_cache=True, **options)
    first, second, third = (shards_in_turn(plain, zips, epoch) for epoch in range(3))
    assert same_batches(batches(staged, 0), batches(plain, 0))
    assert soon(lambda: {*first, *second} <= set(copied))
    assert set(copied) <= {*first, *second, *third}
    streams = (list(pipeline.stream().take(20).as_numpy_iterator()) for pipeline in (plain, staged))
    assert same_batches(*streams)
    assert len(copied) == len(set(copied))


def test_a_shard_that_stays_for_one_late_row_makes_way_and_is_not_copied_again(tmp_path, copied):
    # The one long utterance of each shard waits in its bucket until the epoch ends.
    short, long = encode(signal(400)), encode(signal(4000))
    audio = [{f"s{shard}u{row}": short if row else long for row in range(41)} for shard in range(SHARDS)]
    zips = [write_oggzip(tmp_path / f"{shard:02d}.zip", audio[shard]) for shard in range(SHARDS)]
    cache = tad.FileCache(tmp_path / "cache", threads=1, max_bytes=6.5 * zips[0].stat().st_size)
    options = {"batch_size": 20, "num_buckets": 2, "shuffle_shards": 2, "threads": 1}
    corpus = tad.open_corpus(zips)
    assert same_batches(
        batches(tad.Pipeline(corpus, file_cache=cache, **options)), batches(tad.Pipeline(corpus, **options))
    )
    assert sorted(copied[:SHARDS]) == list(map(str, zips))


def test_python_in_the_graph_outlives_garbage_collection_and_the_pipeline(zips):
    halve = tad.PythonAugmentation(lambda waveform, rate, rng: waveform[::2], length=lambda n: (n + 1) // 2)
    pipeline = tad.Pipeline(tad.open_corpus(zips[:2]), file_cache=True, decoder="soundfile", augment=[halve], **OPTIONS)
    datasets = [pipeline.epoch(0), pipeline.epoch(0, 1), pipeline.stream(1).take(5), pipeline.fit_args()["x"]]
    del pipeline, halve
    gc.collect()
    assert [len(list(dataset)) for dataset in datasets] == [4, 3, 5, 4]
