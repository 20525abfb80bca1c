"""Long columns of the index as files."""

import shutil

import numpy as np
import pytest
import tensorflow as tf
from builders import write_spans

import tfaudio_data as tad
from tfaudio_data.reader.table import Column


def graph_of(folder, size):
    folder.mkdir()
    lengths = np.random.default_rng(0).integers(400, 4000, size)
    corpus = tad.open_corpus(write_spans(folder, lengths, text=["ab" * (1 + i % 5) for i in range(size)]))
    pipeline = tad.Pipeline(corpus, labels=tad.Characters("ab"), rank=0, num_ranks=2, batch_size=8)
    return pipeline, lengths, len(pipeline.epoch(0)._as_serialized_graph().numpy())


def test_the_graph_does_not_grow_with_the_corpus_and_outlives_the_cache(tmp_path, kernels, cache_folder):
    *_, small = graph_of(tmp_path / "small", 50)
    pipeline, lengths, large = graph_of(tmp_path / "large", 20_000)
    assert large - small < 10_000
    shutil.rmtree(cache_folder)
    for batch in pipeline.epoch(0).take(20).as_numpy_iterator():
        np.testing.assert_array_equal(batch["input_lengths"], lengths[batch["index"]])
        np.testing.assert_array_equal(batch["label_lengths"], 2 + batch["index"] % 5 * 2)
    (tmp_path / "large/long.wav").unlink()
    with pytest.raises(tf.errors.OpError, match=f'long.wav: utterance "u{pipeline.batch_indices()[0][0]}" cannot'):
        next(iter(pipeline.epoch(0)))


@pytest.mark.parametrize("bits", [7, 15, 31, 62])
@pytest.mark.parametrize("writable", [True, False])
def test_a_column_gives_its_values_in_any_shape(bits, writable, tmp_path, monkeypatch):
    if not writable:
        (tmp_path / "file").touch()
        monkeypatch.setenv("TFAUDIO_DATA_CACHE", str(tmp_path / "file"))
    values = np.random.default_rng(0).integers(-(2**bits), 2**bits, 20_000)
    column = Column(values)
    for rows in (np.array(19_999), np.array([3, 0]), np.array([[1, 2], [7, 7]])):
        np.testing.assert_array_equal(tf.function(column)(tf.constant(rows)), values[rows], strict=True)
    with pytest.raises(tf.errors.InvalidArgumentError):
        column(tf.constant([20_000]))
