import gc

import numpy as np
import pytest
from builders import batches, same_batches, write_manifest

import tfaudio_data as tad


@pytest.mark.slow
@pytest.mark.parametrize("features", [None, "logmel"])
def test_batches_are_the_epoch_s_and_may_be_kept_and_written_to(tmp_path, features):
    corpus = tad.open_corpus(write_manifest(tmp_path, np.arange(20000, 20012)))
    labels = {"text": tad.Characters("abc"), "clean": tad.Audio()}
    pipeline = tad.Pipeline(corpus, features=features, labels=labels, batch_size=2, num_buckets=1)
    expected, ours = batches(pipeline, 1)[2:], pipeline.batches(1, start_step=2)
    assert len(ours) == 4
    kept = list(ours)
    gc.collect()
    for batch, plain in zip(ours, expected, strict=True):
        for name, values in batch.items():
            values += 1
            np.testing.assert_array_equal(values, plain[name] + 1)
    assert same_batches(kept, expected)
    assert same_batches(list(ours), expected)
    with pytest.raises(ValueError, match="as_type must be one of"):
        pipeline.batches(0, as_type="pandas")
