"""A tf.data pipeline of tensorflow-io's ops: peer_tfio.py CORPUS CODEC OUTPUT. It needs TensorFlow 2.16 or 2.17."""

import sys
from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf
import tensorflow_io as tfio
from job import BATCH_SECONDS, FFT, HOP, MELS, RATE, SPEEDS, STEPS_PER_SECOND, WINDOW, WORKERS, Batch, read_manifest
from measure import report

corpus, codec, output = sys.argv[1:]
paths = [str(utterance.path) for utterance in read_manifest(Path(corpus), codec)]
MEL_MATRIX = tf.signal.linear_to_mel_weight_matrix(MELS, FFT // 2 + 1, RATE, 0, RATE / 2)


def load(path: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    if codec == "flac":
        audio = tf.cast(tfio.audio.decode_flac(tf.io.read_file(path), dtype=tf.int16)[:, 0], tf.float32) / 32768
    else:
        audio = tfio.audio.decode_vorbis(tf.io.read_file(path))[:, 0]
    rates = tf.constant([round(RATE * speed) for speed in SPEEDS], tf.int64)
    rate = rates[tf.random.uniform([], 0, len(SPEEDS), tf.int32)]
    data = tf.ensure_shape(tf.cond(rate == RATE, lambda: audio, lambda: tfio.audio.resample(audio, rate, RATE)), [None])
    if output == "logmel":
        spectrum = tf.signal.stft(data, WINDOW, HOP, FFT)
        data = tf.math.log((tf.math.real(spectrum) ** 2 + tf.math.imag(spectrum) ** 2) @ MEL_MATRIX + 1e-10)
    return data, tf.shape(data)[0]


seconds = range(1, 31)
dataset = tf.data.Dataset.from_tensor_slices(paths).shuffle(len(paths)).map(load, num_parallel_calls=WORKERS)
dataset = dataset.bucket_by_sequence_length(
    lambda _, length: length,
    [s * STEPS_PER_SECOND[output] for s in seconds],
    [BATCH_SECONDS // s for s in seconds] + [1],
).prefetch(2)


def epoch(_: int) -> Iterator[Batch]:
    return dataset.as_numpy_iterator()


report(epoch, output)
