import numpy as np
import pytest
import tensorflow as tf
from builders import encode, signal

import tfaudio_data as tad


def test_decode_audio_works_eagerly_in_a_dataset_and_in_a_saved_model(kernels, tmp_path):
    samples = signal(3000, 2)
    data = encode(samples, 22050, "flac")
    module = tf.Module()
    module.decode = tf.function(tad.decode_audio, [tf.TensorSpec([], tf.string)])
    tf.saved_model.save(module, tmp_path)
    mapped = tf.data.Dataset.from_tensors(data).map(tad.decode_audio).get_single_element()
    for waveform, rate in (tad.decode_audio(data), mapped, tf.saved_model.load(tmp_path).decode(data)):
        np.testing.assert_array_equal(waveform, samples)
        assert rate == 22050


def test_bad_bytes_are_an_op_error_with_the_cause():
    with pytest.raises(tf.errors.InvalidArgumentError, match="The audio is cut short"):
        tad.decode_audio(encode(signal(3000))[:2000])
