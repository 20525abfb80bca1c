import gc
import os

import numpy as np
import pytest
from builders import batches, encode, python, rows_by_id, same_batches, signal, write_manifest

import tfaudio_data as tad

pytestmark = pytest.mark.usefixtures("kernels")
OPTIONS = {"speeds": (0.9, 1.0, 1.1), "num_buckets": 2}
SLOT_BYTES = 4 * 8000 + 8


@pytest.fixture
def corpus(tmp_path):
    return tad.open_corpus(write_manifest(tmp_path, [8000] * 10, "ogg"))


def ruin_unnoticed(folder):
    for path in folder.glob("*.ogg"):
        status = path.stat()
        path.write_bytes(bytes(status.st_size))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def cache_bytes(cache_folder):
    return sum(path.stat().st_size for path in cache_folder.glob("decoded-*/" + "?" * 32))


def test_later_epochs_and_pipelines_decode_nothing_and_give_the_same_bits(corpus, tmp_path):
    plain, cached = tad.Pipeline(corpus, **OPTIONS), tad.Pipeline(corpus, cache="decoded", **OPTIONS)
    expected = [batches(plain, epoch) for epoch in range(3)]
    assert same_batches(batches(cached, 0), expected[0])
    ruin_unnoticed(tmp_path)
    assert same_batches(batches(cached, 1), expected[1])
    assert same_batches(batches(tad.Pipeline(corpus, cache="decoded", **OPTIONS), 2), expected[2])


def test_what_is_over_the_limit_is_decoded_each_time(corpus, tmp_path, cache_folder):
    pipeline = tad.Pipeline(corpus, cache="decoded", cache_bytes=4.5 * SLOT_BYTES, on_error="skip")
    assert sum(row["weight"] for row in rows_by_id(pipeline).values()) == 10
    assert cache_bytes(cache_folder) == 4 * SLOT_BYTES
    ruin_unnoticed(tmp_path)
    assert sum(row["weight"] for row in rows_by_id(pipeline, 1).values()) == 4


def test_the_limit_covers_all_corpora_and_only_idle_ones_are_evicted(corpus, tmp_path, cache_folder):
    other = tad.open_corpus(write_manifest(tmp_path / "other", [8000] * 9))
    options = {"cache": "decoded", "cache_bytes": 12 * SLOT_BYTES}
    in_use = tad.Pipeline(corpus, **options).epoch(0)
    gc.collect()
    tad.Pipeline(other, **options)
    assert sorted(path.stat().st_size // SLOT_BYTES for path in cache_folder.glob("decoded-*/" + "?" * 32)) == [2, 10]
    del in_use
    gc.collect()
    tad.Pipeline(other, **options)
    assert cache_bytes(cache_folder) == 9 * SLOT_BYTES


def test_a_damaged_or_deleted_cache_and_a_changed_source_give_right_data(corpus, tmp_path, cache_folder):
    pipeline = tad.Pipeline(corpus, cache="decoded")
    expected = batches(pipeline)
    (path,) = cache_folder.glob("decoded-*/" + "?" * 32)
    with open(path, "r+b") as file:
        file.seek(5000)
        file.write(b"torn")
    assert same_batches(batches(pipeline), expected)
    (tmp_path / "u3.ogg").write_bytes(encode(signal(8000, seed=99)))
    np.testing.assert_array_equal(rows_by_id(pipeline)["u3"]["inputs"], signal(8000, seed=99)[:, 0])
    expected = batches(pipeline)
    path.unlink()
    assert same_batches(batches(pipeline), expected)


@pytest.mark.thorough
def test_writes_that_fail_halfway_change_nothing(corpus, tmp_path, cache_folder):
    """A limit on the size of files fails writes as a full disk does."""
    script = f"""if True:
        import resource, sys, numpy as np, tfaudio_data as tad
        corpus = tad.open_corpus(sys.argv[1])
        plain, cached = tad.Pipeline(corpus), tad.Pipeline(corpus, cache="decoded")
        resource.setrlimit(resource.RLIMIT_FSIZE, ({int(2.5 * SLOT_BYTES)}, -1))
        for epoch in range(2):
            pairs = zip(plain.epoch(epoch), cached.epoch(epoch))
            print(all(np.array_equal(a["inputs"], b["inputs"]) for a, b in pairs))
    """
    assert python("-c", script, tmp_path / "manifest.jsonl").stdout.split() == ["True", "True"]
    slots = np.fromfile(next(cache_folder.glob("decoded-*/" + "?" * 32)), np.uint8).reshape(10, -1)
    assert slots[:, :8].any(axis=1).tolist() == [True] * 2 + [False] * 8
