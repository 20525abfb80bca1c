"""Windows: their spans, draws, events, partners and features."""

import pickle
import tracemalloc

import numpy as np
import pytest
from builders import (
    batches,
    encode,
    rows_by_id,
    same_batches,
    signal,
    write_manifest,
    write_rows,
    write_shards_of,
    write_spans,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import tfaudio_data as tad

pytestmark = pytest.mark.filterwarnings("error::tfaudio_data.CorpusWarning")
LENGTHS = [1, 799, 800, 801, 1600, 4001]


@pytest.fixture
def corpus(tmp_path):
    return tad.open_corpus(write_manifest(tmp_path, LENGTHS))


def spans(length, size, hop):
    """By the definition, one after another."""
    found = []
    while (start := int(len(found) * hop + 0.5)) < length and not (found and sum(found[-1]) == length):
        found.append((start, min(size, length - start)))
    return found


@settings(max_examples=25)
@given(st.integers(200, 2000), st.integers(400, 8000).map(lambda quarters: quarters / 4))
def test_windows_are_the_samples_at_each_hop_up_to_the_end(corpus, size, hop):
    expected = [(i, *span) for i, length in enumerate(LENGTHS) for span in spans(length, size, hop)]
    windows = corpus.windows(size / 16000, hop / 16000)
    assert len(set(windows.ids)) == len(expected)
    for window, (i, start, count) in zip(windows, expected, strict=True):
        assert window.fields == {"speaker": f"s{i % 2}", "window_of": f"u{i}", "window_start": start / 16000}
        assert window.text == (corpus.texts[i] if count == LENGTHS[i] else None)
        np.testing.assert_array_equal(window.samples(), signal(LENGTHS[i], seed=i)[start : start + count])


@pytest.mark.parametrize("codec", ["flac", "mp3"])
def test_windows_of_a_span_reach_the_batch(tmp_path, codec):
    (tmp_path / f"a.{codec}").write_bytes(encode(signal(600_000), codec=codec))
    corpus = tad.open_corpus(
        write_rows(tmp_path / "m.json", [{"audio_filepath": f"a.{codec}", "offset": 30, "duration": 2.5}])
    )
    whole, rows = corpus[0].samples()[:, 0], rows_by_id(tad.Pipeline(corpus.windows(1)))
    assert sorted(rows) == ["a@0.0", "a@1.0", "a@2.0"]
    np.testing.assert_allclose(np.concatenate([rows[name]["inputs"] for name in sorted(rows)]), whole, atol=1e-5)


def test_a_windows_draws_follow_from_its_utterance_and_its_start(corpus):
    def speeds(view):
        rows = rows_by_id(tad.Pipeline(view, speeds=(0.8, 0.9, 1.0, 1.1, 1.2)))
        return {name: row["speed"] for name, row in rows.items()}

    dense, sparse = speeds(corpus.windows(0.02, 0.005)), speeds(corpus.filter([4, 5]).windows(0.01))
    shared = dense.keys() & sparse.keys()
    assert len(shared) > 30 and all(dense[name] == sparse[name] for name in shared)
    assert len({speed for name, speed in sparse.items() if name.startswith("u5")}) >= 4


times = st.integers(0, 260).map(lambda ms: ms / 1000)


@settings(max_examples=25)
@given(st.lists(st.tuples(times, times, st.sampled_from("abc")), max_size=8), st.sampled_from([0.03, 0.05, 0.1]))
def test_each_window_has_its_part_of_the_events(corpus, drawn, hop):
    events = sorted((min(a, b), max(a, b), label) for a, b, label in drawn)
    windows = corpus.with_fields(events=[None, [], *[events] * 4]).windows(0.05, hop)
    assert [window.has_events for window in windows][:2] == [False, True]
    for window in windows.filter(window_of=["u4", "u5"]):
        low, high = window["window_start"], round(window["window_start"] + window.duration, 9)
        inside = [event for event in events if event[0] < high and (event[1] > low or event[0] >= low)]
        assert window.events == [
            (round(max(a - low, 0), 9), round(min(b, high) - low, 9), name) for a, b, name in inside
        ]


def test_a_partner_at_another_rate_is_cut_at_the_same_times(tmp_path):
    write_manifest(tmp_path / "noisy", [4000, 1000])
    write_manifest(tmp_path / "clean", [12000, 3000], rate=48000)
    windows = tad.open_corpus(tmp_path / "noisy", join={"clean": tmp_path / "clean"}).windows(0.1)
    expected = [*np.split(signal(12000), [4800, 9600]), signal(3000, seed=1)]
    np.testing.assert_equal([window.samples("clean") for window in windows], expected)


def test_stored_features_are_cut_with_their_windows(tmp_path):
    frames = np.arange(300, dtype=np.float32).reshape(100, 3)
    np.save(tmp_path / "a.npy", frames)
    stored = {"storage_type": "numpy_files", "storage_path": str(tmp_path), "storage_key": "a.npy"}
    features = stored | {"num_frames": 100, "num_features": 3, "frame_shift": 0.01, "sampling_rate": 16000}
    cut = {"id": "a", "start": 0, "duration": 1, "channel": 0, "supervisions": [], "type": "MonoCut"}
    path = write_rows(tmp_path / "cuts.jsonl", [cut | {"features": features | {"start": 0, "duration": 1}}])
    np.testing.assert_equal(
        [window.features() for window in tad.open_corpus(path).windows(0.4)], np.split(frames, [40, 80])
    )


def test_views_of_windows_keep_their_fields(corpus):
    windows = corpus.windows(0.1)
    for view in (corpus + windows.filter(window_of="u5"), pickle.loads(pickle.dumps(corpus + windows))):
        assert view.field("window_start")[-3:] == [0, 0.1, 0.2] and view.field("window_of")[5:7][0] is None
        assert view.with_fields(x=range(len(view)))[-1].fields == windows[-1].fields | {"x": len(view) - 1}
    assert windows.windows(0.05)[-1].fields == {"speaker": "s1", "window_of": "u5@0.2", "window_start": 0.05}


def test_windows_share_their_utterances_fields(tmp_path):
    corpus = tad.open_corpus(write_spans(tmp_path, [16000] * 10, alignment=[list(range(20_000))] * 10))
    tracemalloc.start()
    windows = corpus.windows(0.001)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(windows) == 10_000 and len(windows[-1]["alignment"]) == 20_000
    assert peak < 20e6  # copies would take 1 GB


@pytest.mark.parametrize("arguments", [(0,), (1, 0), (-1,), (1, 1e-6), ("1",), (float("nan"),)])
def test_windows_without_a_length_are_refused(corpus, arguments):
    with pytest.raises(ValueError, match="seconds"):
        corpus.windows(*arguments)


def test_ranks_share_out_the_windows_of_shards_and_resume(tmp_path):
    windows = tad.open_corpus(write_shards_of(tmp_path, [3, 4, 2])).windows(0.02, 0.01)
    ranks = [tad.Pipeline(windows, batch_size=4, speeds=(0.9, 1.1), rank=rank, num_ranks=2) for rank in (0, 1)]
    assert sorted(name for pipeline in ranks for name in rows_by_id(pipeline)) == sorted(windows.ids)
    assert same_batches(batches(ranks[0])[3:], batches(ranks[0], start_step=3))
    other = tad.Pipeline(windows.windows(0.015, 1), batch_size=4, speeds=(0.9, 1.1), rank=0, num_ranks=2)
    with pytest.raises(ValueError, match="corpus"):
        other.resume(ranks[0].state(0, 3))
