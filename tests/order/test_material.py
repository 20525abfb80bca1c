"""Limits under any draw, and excluded utterances."""

import numpy as np
import pytest
from builders import batches, write_manifest, write_spans

import tfaudio_data as tad

SPEEDS = (0.9, 1.0, 1.1)


def test_limits_leave_out_just_what_some_draw_would_take_past_them(tmp_path):
    rng = np.random.default_rng(0)
    texts = ["a" * count for count in rng.integers(1, 14, 150)]
    corpus = tad.open_corpus(write_spans(tmp_path, rng.integers(800, 6000, 150), text=texts))
    options = {"speeds": (0.9, 1.1), "augment": [tad.TimeStretch(0.8, 0.8, probability=0.5)], "warp": "lognormal"}
    options |= {"features": "logmel", "labels": tad.Characters("a"), "batch_seconds": 2, "fixed_shapes": True}
    free, frames = tad.Pipeline(corpus, **options), [[] for _ in range(150)]
    for plan in map(free.plan, range(40)):
        for row, length in zip(plan["index"], plan["input_lengths"], strict=True):
            frames[row] += [length] * int(row >= 0)
    broken = [
        max(own) > 35 or len(text) > 11 or min(own) < 1.5 * len(text) for own, text in zip(frames, texts, strict=True)
    ]

    with pytest.warns(tad.CorpusWarning, match=f"limits leave out {sum(broken)} "):
        pipeline = tad.Pipeline(corpus, max_input_length=35, max_label_length=11, min_inputs_per_label=1.5, **options)
    assert [problem.id for problem in pipeline.skipped] == [corpus.ids[row] for row in np.flatnonzero(broken)]
    assert {problem.cause.split()[-1] for problem in pipeline.skipped} == {
        "max_input_length=35",
        "max_label_length=11",
        "min_inputs_per_label=1.5",
    }
    epoch = batches(pipeline)
    assert sum(batch["weight"].sum() for batch in epoch) == pipeline.num_utterances == 150 - sum(broken)
    assert max(batch["inputs"].shape[1] for batch in epoch) <= 35
    assert max(batch["labels"].shape[1] for batch in epoch) == max(
        len(texts[i]) for i in np.flatnonzero(~np.array(broken))
    )


@pytest.mark.parametrize("file_cache", [None, True])
def test_an_excluded_utterance_is_not_read_and_nothing_else_moves(tmp_path, file_cache):
    corpus = tad.open_corpus(write_manifest(tmp_path, np.random.default_rng(0).integers(500, 6000, 20)))
    options = {"speeds": SPEEDS, "labels": tad.Characters.from_corpus(corpus), "batch_seconds": 1, "num_buckets": 2}
    before = tad.Pipeline(corpus, **options)
    expected = batches(before, 1)
    (tmp_path / "u7.wav").unlink()
    after = tad.Pipeline(corpus, exclude=[corpus.ids[7]], file_cache=file_cache, **options)
    assert after.resume(before.state(1, 2)) == (1, 2)
    for batch, old in zip(batches(after, 1), expected, strict=True):
        others, width = old["index"] != 7, batch["inputs"].shape[1]
        assert batch["index"].tolist() == old["index"].tolist()
        assert batch["weight"].tolist() == others.tolist()
        np.testing.assert_array_equal(batch["inputs"], old["inputs"][:, :width] * others[:, None])


def test_what_cannot_be_planned_is_named(tmp_path):
    corpus = tad.open_corpus(write_spans(tmp_path, [800, 1600, 3200]))
    for options, error, words in [
        ({"exclude": ["u1", "u 2"]}, ValueError, "1 id.* lacks(.|\n)*'u 2'"),
        ({"exclude": [1]}, ValueError, "list of ids"),
        ({"max_input_length": 700}, tad.CorpusError, "none is left"),
        ({"max_label_length": 5}, ValueError, "needs labels"),
        ({"label_buckets": 2}, ValueError, "needs labels"),
        ({"boundaries": [0.1, 0.2], "speeds": SPEEDS}, ValueError, "ends at 0.2 s.* 0.222"),
        ({"boundaries": [0.3, 0.2]}, ValueError, "must rise"),
        ({"boundaries": [0.1, 0.2], "batch_size": [3]}, ValueError, "1 entries, but there are 2 buckets"),
    ]:
        with pytest.raises(error, match=words):
            tad.Pipeline(corpus, **options)
