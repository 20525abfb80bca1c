import numpy as np
import pytest
from builders import batches, rows_by_id, write_manifest, write_rows

import tfaudio_data as tad

FRAMES = [30, 7, 52, 18, 44]


@pytest.fixture
def stored(tmp_path):
    """Lhotse cuts with features in NumPy files, and no audio."""
    arrays, rows = {}, []
    for i, frames in enumerate(FRAMES):
        arrays[f"u{i}"] = np.random.default_rng(i).normal(size=(frames, 12)).astype(np.float32)
        np.save(tmp_path / f"u{i}.npy", arrays[f"u{i}"])
        span = {"start": 0, "duration": frames / 100}
        features = span | {"type": "fbank", "num_frames": frames, "num_features": 12, "frame_shift": 0.01}
        features |= {"sampling_rate": 16000, "storage_type": "numpy_files", "storage_path": str(tmp_path)}
        cut = span | {"id": f"u{i}", "channel": 0, "type": "MonoCut", "supervisions": [{"id": "s", "text": "ab"}]}
        rows.append(cut | {"features": features | {"storage_key": f"u{i}.npy"}})
    return tad.open_corpus(write_rows(tmp_path / "cuts.jsonl", rows)), arrays


@pytest.mark.parametrize("fixed_shapes", [False, True])
def test_stored_features_come_as_they_are(stored, fixed_shapes):
    corpus, arrays = stored
    pipeline = tad.Pipeline(corpus, features="stored", num_buckets=1, batch_size=2, fixed_shapes=fixed_shapes)
    rows = rows_by_id(pipeline)
    for name, array in arrays.items():
        np.testing.assert_array_equal(rows[name]["inputs"], array)
    assert ({batch["inputs"].shape for batch in batches(pipeline)} == {(2, 52, 12)}) == fixed_shapes


def test_spec_augment_masks_stored_features(stored):
    corpus, arrays = stored
    rows = rows_by_id(tad.Pipeline(corpus, features="stored", augment=[tad.SpecAugment()]))
    changed = np.concatenate([rows[name]["inputs"] != array for name, array in arrays.items()])
    assert 0 < changed.mean() < 1


def test_what_a_corpus_lacks_is_named_at_construction(stored, tmp_path):
    corpus = stored[0] + tad.open_corpus(write_manifest(tmp_path / "audio", [400] * 7)).filter(slice(5, 7))
    with pytest.raises(tad.CorpusError, match=r'"u0" has no audio'):
        tad.Pipeline(corpus)
    with pytest.raises(tad.CorpusError, match=r'"u5" .*features'):
        tad.Pipeline(corpus, features="stored")
    with pytest.warns(tad.CorpusWarning, match="Skipping 2"):
        assert rows_by_id(tad.Pipeline(corpus, features="stored", on_error="skip")).keys() == stored[1].keys()
    with pytest.raises(ValueError, match="cannot have speeds"):
        tad.Pipeline(corpus, features="stored", speeds=(0.9, 1.0))
