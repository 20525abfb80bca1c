"""Whatever happens to the cache costs only time, and others cannot read it."""

import gc
import gzip
import multiprocessing
import os
import random
import shutil
import stat
import subprocess
import sys
import time

import pytest
from builders import batches, same_batches, signal, write_spans
from cache_users import small_disk

import tfaudio_data as tad
from tfaudio_data.cache import mapping
from tfaudio_data.cache.converted import LIMIT_VARIABLE
from tfaudio_data.cli import main


def compressed(folder, seed=0, size=24):
    items = [(signal(1500 + 50 * i, seed=seed + i), 16000, "ab" * 400) for i in range(size)]
    for shard in tad.write_shards(items, folder, "webdataset", shard_size=6, progress=False):
        shard.with_suffix(".tar.gz").write_bytes(gzip.compress(shard.read_bytes()))
        shard.unlink()
    return tad.open_corpus(folder)


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def converted(cache_folder):
    return list(cache_folder.glob("converted-*/*/*"))


def damage(folder, rng):
    if rng.random() < 0.2:
        shutil.rmtree(folder, ignore_errors=True)
    for path in files_in(folder):
        try:
            if (fate := rng.random()) < 0.2:
                path.unlink()
            elif fate < 0.4:
                os.truncate(path, rng.randrange(path.stat().st_size + 1))
        except FileNotFoundError:
            pass


@pytest.mark.parametrize("options", [{}, {"cache": "decoded"}, {"decoder": "soundfile"}], ids=str)
def test_batches_stay_the_same_while_random_files_of_the_cache_are_deleted_or_cut(tmp_path, cache_folder, options):
    corpus, rng = compressed(tmp_path / "c"), random.Random(0)
    pipeline = tad.Pipeline(corpus, labels=tad.Characters("ab"), batch_size=2, threads=1, on_error="skip", **options)
    expected, found = batches(pipeline) + batches(pipeline, 1), []
    for batch in pipeline.stream().take(len(expected)).as_numpy_iterator():
        found.append({name: batch[name] for name in expected[0]})
        damage(cache_folder, rng)
    assert same_batches(found, expected)
    assert all(batch["weight"].all() for batch in found)
    assert tad.open_corpus(tmp_path / "c").ids == corpus.ids


def test_a_changed_source_of_a_deleted_copy_stops_the_run_whatever_on_error_says(tmp_path, cache_folder):
    pipeline = tad.Pipeline(compressed(tmp_path / "c"), on_error="skip")
    shutil.rmtree(cache_folder)
    (tmp_path / "c/shard-000001.tar.gz").write_bytes(b"other")
    with pytest.raises(Exception, match=r"shard-000001\.tar\.gz: the shard has changed"):
        batches(pipeline)


def test_converted_copies_make_way_unless_they_are_in_use(tmp_path, cache_folder, monkeypatch):
    first = compressed(tmp_path / "a")
    size, expected = sum(path.stat().st_size for path in converted(cache_folder)), batches(tad.Pipeline(first))
    monkeypatch.setenv(LIMIT_VARIABLE, str(1.5 * size))
    gc.collect()
    compressed(tmp_path / "b", seed=100)
    assert size <= sum(path.stat().st_size for path in converted(cache_folder)) <= 1.5 * size
    pipeline = tad.Pipeline(first)
    assert same_batches(batches(pipeline), expected)
    compressed(tmp_path / "c", seed=200)
    assert set(map(str, converted(cache_folder))) >= first._index.copies.keys()
    monkeypatch.setenv(LIMIT_VARIABLE, str(size // 2))
    with pytest.raises(tad.CorpusError, match=LIMIT_VARIABLE):
        tad.Pipeline(first)


@pytest.mark.parametrize("size", [100, mapping.MAP_FROM_BYTES])
def test_memory_outlives_the_cutting_of_its_file(tmp_path, size):
    (tmp_path / "file").write_bytes(data := random.Random(0).randbytes(size))
    memory = mapping.contents(tmp_path / "file")
    os.truncate(tmp_path / "file", 0)
    assert memory == data


def test_a_read_only_disk_is_named_and_stops_only_what_has_to_write(tmp_path, monkeypatch, capsys):
    compressed(tmp_path / "compressed", size=2)
    manifest = write_spans(tmp_path, [1600] * 4)
    with small_disk(tmp_path / "disk", 1 << 20, "ro") as disk:
        monkeypatch.setenv("TFAUDIO_DATA_CACHE", str(disk))
        named = f"{disk}.*Read-only file system"
        with pytest.warns(tad.CorpusWarning, match=named):
            assert len(batches(tad.Pipeline(tad.open_corpus(manifest), batch_size=2, file_cache=True))) == 2
            with pytest.raises(tad.CorpusError, match=named):
                tad.open_corpus(tmp_path / "compressed")
            assert main(["pack", str(manifest), str(disk / "out")]) == 1
    assert f"{disk}/out" in capsys.readouterr().err


def test_open_corpora_keep_no_descriptors(tmp_path):
    manifest = write_spans(tmp_path, [400, 500])
    tad.open_corpus(manifest)
    before = len(os.listdir("/dev/fd"))
    corpora = [tad.open_corpus(manifest) for _ in range(100)]
    assert len(os.listdir("/dev/fd")) <= before
    assert corpora[-1].ids == ["u0", "u1"]


@pytest.mark.parametrize(("mode", "others"), [(None, 0), (0o755, 0), (0o2770, 0o060), (0o1777, 0o066)])
def test_the_cache_is_its_owner_s_alone_unless_its_folder_was_made_for_sharing(tmp_path, monkeypatch, mode, others):
    monkeypatch.setenv("TFAUDIO_DATA_CACHE", str(folder := tmp_path / "cache"))
    if mode:
        folder.mkdir()
        folder.chmod(mode)
    tad.Pipeline(compressed(tmp_path / "c"), labels=tad.Characters("ab"), cache="decoded")
    assert len({path.name.partition("-")[0] for path in folder.iterdir()}) >= 2
    assert {stat.S_IMODE(path.lstat().st_mode) & 0o066 for path in folder.rglob("*")} == {others}


def test_a_fork_opens_corpora_and_is_told_why_it_cannot_run_a_pipeline(tmp_path):
    manifest = write_spans(tmp_path, [400] * 2500)
    pipeline = tad.Pipeline(tad.open_corpus(write_spans(tmp_path, [400])))

    def child():
        assert len(tad.open_corpus(write_spans(tmp_path, [400] * 2500))) == 2500
        for call in (lambda: tad.Pipeline(tad.open_corpus(manifest)), lambda: pipeline.epoch(0)):
            with pytest.raises(RuntimeError, match="spawn"):
                call()

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    process.kill()
    assert process.exitcode == 0


def test_workers_end_when_their_parent_is_killed():
    script = "import os, time; from tfaudio_data.processes import worker_pool as pool\n"
    script += "workers = pool(1); print(workers.submit(os.getpid).result(), flush=True); time.sleep(60)"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        assert int(parent.stdout.readline()) != parent.pid
        parent.kill()
        start = time.monotonic()
        parent.stdout.read()  # until the worker, which shares the pipe, is gone too
    assert time.monotonic() - start < 50
