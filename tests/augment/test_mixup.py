import numpy as np
import pytest
import tensorflow as tf
from builders import rows_by_id, signal

import tfaudio_data as tad
from tfaudio_data.augment.mixup import beta_quantiles

CLIPS = [signal(3000 + 500 * i, seed=i)[:, 0] for i in range(6)]


@pytest.fixture
def corpus(folder_of):
    events = [[(0.05, 0.3, str(i))] for i in range(6)]
    return tad.open_corpus(folder_of("u", *CLIPS)).with_fields(tag=range(6), score=range(6), events=events)


@pytest.mark.parametrize("alpha", [0.05, 0.2, 1, 40])
def test_the_weights_follow_the_beta_distribution(alpha):
    weights = beta_quantiles(alpha, 16)
    shares = tf.math.betainc(np.float64(alpha), np.float64(alpha), weights)
    np.testing.assert_allclose(shares[1:-1], (np.arange(1, 15) + 0.5) / 16, atol=1e-3)


def test_rows_and_targets_are_blended_alike_whatever_the_batches(corpus):
    labels = {
        "tags": tad.MultiHot(range(6), field="tag"),
        "score": tad.Floats(field="score"),
        "frames": tad.FrameLabels(range(6), 0.0125),
    }
    options = {"augment": [tad.Mixup(3.0)], "labels": labels, "min_seconds": 0.2}
    with pytest.warns(tad.CorpusWarning):
        pipelines = [
            tad.Pipeline(corpus, **options),
            tad.Pipeline(corpus, batch_size=1, rank=1, num_ranks=2, **options),
        ]
    rows = rows_by_id(pipelines[0])
    for row in rows.values():
        own, size, tags = row["index"], len(row["inputs"]), row["tags"]
        (other,) = set(np.flatnonzero(tags)) - {own}
        assert other > 0 and tags.sum() == pytest.approx(1) and row["score"] == pytest.approx(tags @ np.arange(6))
        partner = np.pad(CLIPS[other], (0, size))[:size]
        np.testing.assert_allclose(row["inputs"], tags[own] * CLIPS[own] + tags[other] * partner, atol=1e-6)
        centres = (np.arange(row["frames_lengths"]) + 0.5)[:, None] * 200
        active = (centres >= 800) & (centres < np.minimum(4800, [len(clip) for clip in CLIPS]))
        np.testing.assert_allclose(row["frames"][: len(centres)], active * tags, atol=1e-6)
    for name, row in rows_by_id(pipelines[1]).items():
        np.testing.assert_array_equal(row["inputs"], rows[name]["inputs"])


@pytest.mark.slow
def test_a_union_has_both_classes_and_a_partner_that_cannot_be_used_leaves_the_row_alone(corpus, tmp_path):
    options = {"augment": [tad.Mixup(3.0, "union")], "labels": tad.MultiHot(range(6), field="tag")}
    before = rows_by_id(tad.Pipeline(corpus, **options))
    assert all(sorted(row["labels"]) == [0, 0, 0, 0, 1, 1] for row in before.values())
    (lost,) = set(np.flatnonzero(before["u0"]["labels"])) - {0}
    (tmp_path / "u" / f"u{lost}.wav").unlink()
    row = rows_by_id(tad.Pipeline(corpus, on_error="skip", **options))["u0"]
    assert row["labels"].tolist() == [1, 0, 0, 0, 0, 0]
    np.testing.assert_array_equal(row["inputs"], CLIPS[0])


def test_integer_targets_are_refused(corpus):
    with pytest.raises(ValueError, match=r"Mixup cannot blend .*MultiHot"):
        tad.Pipeline(corpus, augment=[tad.Mixup()], labels=tad.Classes.from_corpus(corpus, field="tag"))
