import gc
import importlib.util

import numpy as np
import pytest
from builders import batches, missing, same_batches, write_manifest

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


@pytest.mark.slow
def test_jax_gets_the_same_values_in_its_own_types(tmp_path):
    if not importlib.util.find_spec("jax"):
        missing("jax")
    import jax

    pipeline = tad.Pipeline(tad.open_corpus(write_manifest(tmp_path, [20000, 20001])), batch_size=2, num_buckets=1)
    (ours,), (plain,) = pipeline.batches(0, as_type="jax"), batches(pipeline)
    for name, values in jax.jit(lambda batch: jax.tree.map(abs, batch), donate_argnums=0)(ours).items():
        assert values.dtype == jax.numpy.asarray(plain[name]).dtype
        np.testing.assert_array_equal(values, abs(plain[name]))
