"""Corpora at URLs. ram:// is the one file system of tf.io.gfile that needs no network."""

import json
import os
import uuid

import numpy as np
import pytest
import tensorflow as tf
from builders import (
    SHARED,
    batches,
    clips,
    encode,
    rows_by_id,
    same_batches,
    signal,
    write_manifest,
    write_oggzip,
    write_rows,
)
from cache_users import copies

import tfaudio_data as tad
from tfaudio_data import storage
from tfaudio_data.cache.mirror import is_mirrored
from tfaudio_data.indexing import remote

FORMATS = sorted(path.parent.name for path in SHARED.glob("formats/*/expected.json")) or ["none"]


def put(url, data):
    if tf.io.gfile.exists(url):  # in TensorFlow 2.16, ram:// would append
        tf.io.gfile.remove(url)
    with tf.io.gfile.GFile(url, "wb") as file:
        file.write(data)


@pytest.fixture
def upload():
    """Copies a folder to a new URL. As on an object store, there are no folders but those that paths imply."""
    urls = []

    def copy(folder):
        base = f"ram://{uuid.uuid4().hex}/corpus"
        for path in filter(os.path.isfile, folder.rglob("*")):
            urls.append(f"{base}/{path.relative_to(folder)}")
            put(urls[-1], path.read_bytes())
        return base

    yield copy
    for url in filter(tf.io.gfile.exists, urls):
        tf.io.gfile.remove(url)


@pytest.fixture
def zips(tmp_path):
    for shard in range(3):
        write_oggzip(tmp_path / f"part-{shard}.zip", clips([f"s{shard}u{row}" for row in range(4)], "wav"))
    return tmp_path


def described(corpus):
    index = corpus._index
    places = [index[name].tolist() for name in ("offset", "size", "start", "num_samples", "fingerprint")]
    places.append(index.stream("features")["num_samples"].tolist())
    return corpus.ids, corpus.texts, list(index.fields()), places


@pytest.mark.filterwarnings("error::tfaudio_data.CorpusWarning")
@pytest.mark.parametrize("name", FORMATS)
def test_each_format_reads_from_a_url_as_from_a_folder(shared, upload, cache_folder, monkeypatch, name):
    monkeypatch.setattr(remote, "HEAD_BYTES", 1 << 10)
    folder = shared / "formats" / name
    expected = json.loads((folder / "expected.json").read_text())
    local = tad.open_corpus(folder / expected["open"], **expected["options"])
    corpus = tad.open_corpus(f"{upload(folder)}/{expected['open']}".removesuffix("/."), **expected["options"])
    assert described(corpus) == described(local)
    rows = np.arange(len(corpus))
    assert not any(map(is_mirrored, corpus._index.paths(rows) + corpus._index.stream("features").paths(rows)))
    for ours, theirs in zip(corpus, local, strict=True):
        assert np.array_equal(ours.samples(), theirs.samples())
        assert np.array_equal(ours.features(), theirs.features())


@pytest.mark.filterwarnings("ignore:.*read from its source")
@pytest.mark.parametrize("file_cache", [None, False, "too small"])
def test_batches_are_those_of_the_local_corpus_with_a_cache_or_without_room(
    shared, zips, upload, cache_folder, file_cache
):
    # Archives, loose files, spans of recordings, and records in several pieces.
    folders = {zips: "*.zip", shared / "formats/lhotse_cuts": "cuts.jsonl*", shared / "formats/hdf_int16": "*.hdf"}
    folders[write_manifest(zips / "loose", [4000] * 3).parent] = "manifest.jsonl"
    local = tad.open_corpus([folder / name for folder, name in folders.items()], sample_rate=16000)
    corpus = tad.open_corpus([f"{upload(folder)}/{name}" for folder, name in folders.items()], sample_rate=16000)
    cache = tad.FileCache(max_bytes=10) if file_cache else file_cache
    for path in copies(cache_folder):  # of the scan
        path.unlink()
    options = {"speeds": (0.9, 1.1), "batch_size": 4, "cache": "decoded"}
    assert same_batches(
        batches(tad.Pipeline(corpus, file_cache=cache, **options)), batches(tad.Pipeline(local, **options))
    )
    assert len(copies(cache_folder)) == (len(set(corpus._index.paths(np.arange(len(corpus))))) if cache is None else 0)


def test_patterns_work_and_opening_again_downloads_and_keeps_no_audio(zips, upload, cache_folder, monkeypatch):
    url, ids = upload(zips), tad.open_corpus(zips).ids
    assert tad.open_corpus(url).ids == ids
    assert not any(path.stat().st_blocks for path in cache_folder.rglob("*.zip"))
    monkeypatch.setattr(storage, "parts", None)
    for pattern in (
        f"{url}/",
        f"{url}/*.zip",
        f"{url}/part-{{0..2}}.zip",
        [f"{url}/part-0.zip", f"{url}/part-[12].zip"],
    ):
        assert tad.open_corpus(pattern).ids == ids


def test_a_shard_that_is_replaced_or_removed_is_noticed(zips, upload):
    url = upload(zips)
    old = tad.Pipeline(tad.open_corpus(url), file_cache=True)
    batches(old)
    audio = {f"s0u{row}": encode(-signal(4000 + 100 * row, seed=row)) for row in range(4)}
    put(f"{url}/part-0.zip", write_oggzip(zips / "part-0.zip", audio).read_bytes())
    with pytest.raises(tf.errors.OpError, match=f"{url}/part-0.zip: .* has changed since it was indexed"):
        batches(old, 1)
    tf.io.gfile.remove(f"{url}/part-2.zip")
    rows = rows_by_id(tad.Pipeline(tad.open_corpus(url)))
    assert len(rows) == 8
    assert (rows["s0u0"]["inputs"] == -signal(4000)[:, 0]).all()


def test_a_local_manifest_may_name_urls_and_only_these_are_copied(tmp_path, upload, cache_folder, capfd):
    write_manifest(tmp_path, [4000] * 3)
    url = upload(tmp_path)
    rows = [{"audio_filepath": path} for path in ("u0.wav", f"{url}/u1.wav", f"{url}/u2.wav")]
    corpus = tad.open_corpus(write_rows(tmp_path / "mixed.jsonl", rows))
    assert [record["audio"] for record in corpus.dataset().as_numpy_iterator()] == [
        (tmp_path / f"u{i}.wav").read_bytes() for i in range(3)
    ]
    tf.io.gfile.remove(f"{url}/u2.wav")
    rows = sorted(rows_by_id(tad.Pipeline(corpus, on_error="skip")).values(), key=lambda row: row["index"])
    assert [row["weight"] for row in rows] == [1, 1, 0]
    assert (rows[1]["inputs"] == signal(4000, seed=1)[:, 0]).all()
    assert f"{url}/u2.wav: utterance" in capfd.readouterr().err
    assert len(copies(cache_folder)) == 1


def test_a_remote_manifest_never_takes_audio_from_the_working_directory(tmp_path, upload, monkeypatch):
    url = upload(write_manifest(tmp_path, [4000] * 2).parent)
    tf.io.gfile.remove(f"{url}/u0.wav")
    monkeypatch.chdir(tmp_path)
    with pytest.warns(tad.CorpusWarning, match=f"{url}/manifest.jsonl, line 1: {url}/u0.wav: .*No such file"):
        assert tad.open_corpus(f"{url}/manifest.jsonl").ids == ["u1"]


def test_messages_name_the_url(zips, upload, cache_folder):
    url = upload(zips)
    put(f"{url}/part-1.zip", (zips / "part-1.zip").read_bytes()[:5000])
    for pattern, message in {
        f"{url}/nothing.zip": f"{url}/nothing.zip: there is no such file",
        f"{url}/*.tar": "the pattern matches no file",
        f"{url}/*.zip": f"^{url}/part-1.zip: the zip is cut short",
        "nonesuch://a/b.zip": "nonesuch://a/b.zip: .*scheme 'nonesuch' not implemented",
    }.items():
        with pytest.raises(tad.CorpusError, match=message) as raised:
            tad.open_corpus(pattern)
        assert str(cache_folder) not in str(raised.value)
    put(f"{url}/a.wav", encode(signal(400)))
    with pytest.raises(tad.CorpusError, match=f"^{url}: it holds 1 audio file"):
        tad.open_corpus(url)
