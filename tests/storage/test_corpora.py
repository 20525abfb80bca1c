"""Corpora on a real HTTP server: what is downloaded, and what happens when the server fails."""

import io
import itertools
import json
import random
import runpy
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from builders import batches, encode, same_batches, signal, write_manifest, write_oggzip, write_rows
from cache_users import copies
from reading import write_tar

import tfaudio_data as tad
from tfaudio_data import storage
from tfaudio_data.audio.limits import AudioError
from tfaudio_data.cli import main

OPTIONS = {"batch_size": 4, "num_buckets": 1, "threads": 1}
SHARDS, ROWS = 2, 24
CLIPS = [encode(signal(40000 + 10 * row, seed=row)) for row in range(ROWS)]


def write_shard(folder, shard, word="cat"):
    texts = [f"a {word if row == 11 else 'cow'}".encode() for row in range(ROWS)]
    pairs = [[(f"s{shard}u{row}.wav", CLIPS[row]), (f"s{shard}u{row}.txt", texts[row])] for row in range(ROWS)]
    return write_tar(folder / f"part-{shard}.tar", list(itertools.chain(*pairs)))


@pytest.fixture
def tars(web):
    return [write_shard(web.folder, shard) for shard in range(SHARDS)]


@pytest.fixture
def shipped(web, tars, cache_folder):
    """The pattern of shards that were indexed before their upload."""
    assert main(["index", *map(str, tars)]) == 0
    shutil.rmtree(cache_folder)
    return f"{web.url}/part-_OP_0..1_CL_.tar"


def size_of(paths):
    return sum(path.stat().st_size for path in paths)


def described(corpus):
    columns = ("offset", "size", "num_samples", "sample_rate", "codec", "fingerprint")
    return corpus.ids, corpus.texts, [corpus._index[name].tolist() for name in columns]


def test_a_shipped_index_spares_the_shards_and_a_rank_fetches_its_share_once(web, tars, shipped):
    corpus, options = tad.open_corpus(shipped), OPTIONS | {"rank": 1, "num_ranks": 4}
    assert web.sent() < 0.01 * size_of(tars)
    pipeline = tad.Pipeline(corpus, **options)
    expected = batches(tad.Pipeline(tad.open_corpus(tars), **options))
    assert same_batches(batches(pipeline), expected)
    assert web.sent() < (0.3 + 3 * 4 / (SHARDS * ROWS)) * size_of(tars)  # with the first batches of the next epoch
    web.fault = lambda method, *_: 404 if method == "GET" else None
    assert same_batches(batches(pipeline), expected)


@pytest.mark.slow
@pytest.mark.parametrize(("file_cache", "serves_ranges"), [(None, True), (False, True), (None, False)])
def test_passing_errors_and_lost_copies_leave_the_batches_as_they_are(
    web, tars, shipped, cache_folder, file_cache, serves_ranges
):
    rng, faults = random.Random(0), [500, 503, 429, "reset", "cut", "short"]
    web.serves_ranges, web.fault = serves_ranges, lambda *_: rng.choice(faults) if rng.random() < 0.3 else None
    pipeline, found = tad.Pipeline(tad.open_corpus(shipped), file_cache=file_cache, on_error="skip", **OPTIONS), []
    for batch in pipeline.epoch(0).as_numpy_iterator():
        found.append(batch)
        for path in copies(cache_folder)[: len(found) % 2]:
            with open(path, "ab") as file:
                file.truncate(rng.randrange(tars[0].stat().st_size))
    assert same_batches(found, batches(tad.Pipeline(tad.open_corpus(tars), **OPTIONS)))


def test_a_refusal_stops_opening_and_training_whatever_on_error_says(web, shipped):
    pipeline = tad.Pipeline(tad.open_corpus(shipped), on_error="skip", **OPTIONS)
    web.fault = lambda _, path, __: 403 if path == "/part-1.tar" else None
    with pytest.raises(tad.CorpusError, match=f"{web.url}/part-1.tar: .*403"):
        tad.open_corpus(f"{web.url}/*.tar")
    with pytest.raises(tf.errors.OpError, match=f"{web.url}/part-1.tar: .*403"):
        batches(pipeline)


def test_a_shard_that_is_replaced_under_a_run_is_noticed(web, tars):
    corpus = tad.open_corpus(web.url)
    write_shard(web.folder, 1, "dog")
    with pytest.raises(AudioError, match="has changed since it was indexed"):
        corpus[ROWS].samples()
    with pytest.raises(tf.errors.OpError, match=r"part-1\.tar: .* has changed since it was indexed"):
        batches(tad.Pipeline(corpus, **OPTIONS))
    assert tad.open_corpus(web.url).texts[ROWS + 11] == "a dog"


@pytest.mark.slow
@pytest.mark.parametrize("serves_ranges", [True, False])
def test_a_shipped_index_that_is_out_of_date_gives_no_old_label(web, shipped, serves_ranges):
    web.serves_ranges = serves_ranges
    write_shard(web.folder, 1, "dog")
    corpus, seen = tad.open_corpus(shipped), []
    with pytest.raises(tf.errors.OpError, match=r"part-1\.tar: .* out of date"):
        for batch in tad.Pipeline(corpus, on_error="skip", **OPTIONS).epoch(0):
            seen += batch["index"].numpy().tolist()
    assert ROWS + 11 not in seen
    again = tad.open_corpus(shipped, reindex=True)
    assert (again.texts[ROWS + 11], len(again[ROWS + 11].samples())) == ("a dog", 40110)


def test_what_a_tar_scan_downloads_is_kept_for_training(web, tars):
    assert len(batches(tad.Pipeline(tad.open_corpus(f"{web.url}/*.tar"), **OPTIONS))) == SHARDS * ROWS / 4
    assert size_of(tars) <= web.sent() < 1.01 * size_of(tars)


@pytest.mark.filterwarnings("ignore:The corpus differs")
@pytest.mark.parametrize(
    ("codec", "method", "share"),
    [("flac", 0, 0.2), ("wav", 0, 0.03), ("wav", zipfile.ZIP_DEFLATED, 0.03), ("ogg", 0, 0.4), ("mp3", 0, 1.2)],
)
def test_a_zip_is_indexed_from_its_listing_and_the_ends_of_its_audio(web, codec, method, share):
    sounds = [encode(signal(n, seed=n), codec=codec) for n in ((200000, 200500) if codec == "ogg" else (40000, 40500))]
    path = write_oggzip(web.folder / "a.zip", {f"u{row}": sounds[row % 2] for row in range(20)}, method)
    assert described(tad.open_corpus(f"{web.url}/a.zip")) == described(tad.open_corpus(path))
    assert web.sent() < share * path.stat().st_size


@pytest.mark.parametrize(
    ("options", "share"),
    [
        ({"compression": "none", "use_dictionary": False, "row_group_size": 10}, 0.1),
        ({"compression": "none", "use_dictionary": False, "data_page_version": "2.0"}, 0.1),
        ({"compression": "none"}, 0.1),
        ({"compression": "snappy"}, 1.2),
    ],
)
def test_parquet_is_indexed_from_its_columns_and_the_heads_of_its_audio(web, options, share):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    # These begin alike and are equally long, and the first comes twice.
    sounds = [encode(np.concatenate([np.zeros((2000, 1)), signal(40000, seed=row)])) for row in range(20)]
    rows = [{"audio": {"bytes": data, "path": f"u{i}.wav"}, "text": "a"} for i, data in enumerate(sounds[:9] + sounds)]
    pq.write_table(pa.Table.from_pylist(rows), path := web.folder / "a.parquet", **options)
    corpus = tad.open_corpus(f"{web.url}/a.parquet")
    assert web.sent() < share * path.stat().st_size
    assert [bytes(utterance.encoded()) for utterance in corpus] == [row["audio"]["bytes"] for row in rows]


def test_loose_files_are_fetched_many_at_a_time_and_once(web):
    manifest, web.latency_seconds = write_manifest(web.folder, [9000] * 60), 0.05
    corpus = tad.open_corpus(f"{web.url}/manifest.jsonl")
    assert web.sent(".wav") < 0.3 * size_of(web.folder.glob("*.wav"))
    web.asked.clear()
    web.most_busy = 0
    found = batches(tad.Pipeline(corpus, **OPTIONS))
    assert same_batches(found, batches(tad.Pipeline(tad.open_corpus(manifest), **OPTIONS)))
    assert web.most_busy > 8
    assert sum(asked.method == "GET" for asked in web.asked) == 60


def test_pack_verify_and_records_fetch_each_utterance_once_and_many_at_a_time(web, tars, shipped, tmp_path):
    corpus, local, web.latency_seconds = tad.open_corpus(shipped), tad.open_corpus(tars), 0.05

    def packed(source, name):
        return [path.read_bytes() for path in tad.write_shards(source, tmp_path / name, "webdataset", "copy")]

    def records(source):
        return [record["audio"] for record in source.dataset().as_numpy_iterator()]

    for job in (lambda: packed(corpus, "a"), lambda: main(["verify", shipped]), lambda: records(corpus)):
        web.asked.clear()
        web.most_busy = 0
        job()
        assert size_of(tars) * 0.9 < web.sent(".tar") < size_of(tars) * 1.2
        assert web.most_busy > 8
    assert records(corpus) == records(local)
    assert packed(corpus, "a") == packed(local, "b")


def test_the_spans_of_a_recording_share_one_download(web):
    (web.folder / "a.flac").write_bytes(data := encode(signal(160000), codec="flac"))
    rows = [{"audio_filepath": "a.flac", "offset": second, "duration": 1, "id": str(second)} for second in range(9)]
    local = tad.open_corpus(write_rows(web.folder / "m.jsonl", rows))
    corpus = tad.open_corpus(f"{web.url}/m.jsonl")
    web.asked.clear()
    assert all(np.array_equal(ours.samples(), other.samples()) for ours, other in zip(corpus, local, strict=True))
    assert web.sent(".flac") == len(data)
    (web.folder / "a.flac").write_bytes(encode(signal(8000), codec="flac"))
    with pytest.raises(AudioError):
        corpus[8].samples()


def test_noise_and_events_are_read_from_urls(web):
    write_manifest(web.folder, [9000] * 4)
    (web.folder / "events.rttm").write_text(
        "".join(f"SPEAKER u{i} 1 0.{i} 0.2 <NA> <NA> s <NA> <NA>\n" for i in range(4))
    )

    def epoch(root):
        corpus = tad.open_corpus(f"{root}/manifest.jsonl", events=f"{root}/events.rttm")
        assert corpus[2].events == [(0.2, pytest.approx(0.4), "s")]
        return batches(tad.Pipeline(corpus, augment=[tad.Noise(f"{root}/u*.wav")], **OPTIONS))

    assert same_batches(epoch(web.url), epoch(web.folder))


def test_secrets_reach_the_server_and_nothing_else(web, tars, tmp_path, cache_folder):
    def guard(method, _, query):
        return None if method == "GET" and query == "X-Amz-Signature=SECRET1" else 403

    write_manifest(web.folder, [900] * 2)
    rows = [{"audio_filepath": f"{web.url}/u{i}.wav?X-Amz-Signature=SECRET1"} for i in range(2)]
    paths, web.fault = [f"{web.url}/part-0.tar?X-Amz-Signature=SECRET1", write_rows(tmp_path / "m.jsonl", rows)], guard
    for _ in range(2):  # as in two processes, of which the second finds the index in the cache
        for table in (storage.access._ORIGINALS, storage.access._SECRETS, storage.access._OPTIONS):
            table.clear()
        corpus = tad.open_corpus(paths, storage_options={"headers": {"Authorization": "SECRET2"}})
    pipeline = tad.Pipeline(corpus, file_cache=False, **OPTIONS)
    assert sum(batch["weight"].sum() for batch in batches(pipeline)) == ROWS + 2
    assert all(asked.headers["Authorization"] == "SECRET2" for asked in web.asked)
    web.fault, told = lambda *_: 403, io.StringIO()
    with pytest.raises(tf.errors.OpError, match="403") as raised:
        batches(pipeline)
    print(raised.value, json.dumps(pipeline.state(0, 1)), pipeline.epoch(0)._as_serialized_graph().numpy(), file=told)
    for path in cache_folder.rglob("*"):
        print(path, path.read_bytes() if path.is_file() and path.stat().st_size < 1e6 else "", file=told)
    assert "SECRET" not in told.getvalue()


def test_the_index_command_writes_to_a_url_and_join_reads_from_one(web, tars, cache_folder):
    write_rows(web.folder / "words.jsonl", [{"id": f"s0u{row}", "mood": "glad"} for row in range(ROWS)])
    assert main(["index", f"{web.url}/part-0.tar"]) == 0
    shutil.rmtree(cache_folder)
    web.asked.clear()
    corpus = tad.open_corpus(f"{web.url}/part-0.tar", join=f"{web.url}/words.jsonl")
    assert (set(corpus.field("mood")), corpus._index.unchecked) == ({"glad"}, {})
    assert web.sent(".tar") < 0.01 * tars[0].stat().st_size


@pytest.mark.slow
def test_the_example_trains_from_a_url(shipped, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["from_bucket.py", shipped, "--epochs", "3"])
    losses = runpy.run_path(Path(__file__).parents[2] / "examples/from_bucket.py")["model"].history.history["loss"]
    assert losses[-1] < losses[0]
