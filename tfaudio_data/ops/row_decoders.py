"""The decoders other than the native one. They take one utterance at a time."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from ..audio import soundfile_decoder
from ..audio.codecs import Codec
from ..audio.limits import AudioError
from ..audio.record import load_samples
from .library import traced
from .load import RowDecoder
from .record import FIELDS, Record
from .stored import read_stored


def call_in_python(function: Callable[..., Any], path: tf.Tensor, record: Record, types: Any) -> Any:
    """Calls `function(path, record, pieces)` with plain values."""

    def call(path: Any, values: np.ndarray, pieces: np.ndarray) -> Any:
        plain = dict(zip(names, values.tolist(), strict=True))
        return function(np.asarray(path, object).item(), plain, pieces.tobytes())

    names = [name for name in FIELDS if name in record]
    pieces = tf.io.decode_raw(record.get("pieces", ""), tf.int64)  # NumPy drops the NULs at the end of a string
    # Under enable_op_determinism(), a stateful op would leave a parallel map one thread.
    return tf.numpy_function(call, [path, tf.stack([record[name] for name in names]), pieces], types, stateful=False)


def _mono(path: bytes, record: dict[str, int], pieces: bytes) -> tuple[np.ndarray, bytes]:
    try:
        samples = load_samples(path, record, pieces, soundfile_decoder.decode)
    except AudioError as error:
        return np.zeros(0, np.float32), str(error).encode()
    return samples[:, record["channel"]].copy() if record["channel"] >= 0 else samples.mean(axis=1), b""


def decode_with_soundfile(path: tf.Tensor, record: Record) -> tuple[tf.Tensor, tf.Tensor]:
    mono, error = call_in_python(_mono, path, record, [tf.float32, tf.string])
    return tf.ensure_shape(mono, [None]), tf.ensure_shape(error, [])


def tfio_decoder(codecs: Collection[int]) -> RowDecoder:
    """For a corpus with these codecs. What tensorflow-io cannot read, such as Opus, goes to soundfile."""
    try:
        import tensorflow_io as tfio
    except ImportError as error:
        raise ValueError('decoder="tfio" needs the extra [tfio], which works with TensorFlow 2.16 and 2.17.') from error

    def from_int16(decode: Any, contents: tf.Tensor) -> tf.Tensor:
        return tf.cast(decode(contents, dtype=tf.int16), tf.float32) / 32768

    decoders = {
        Codec.WAV16: partial(from_int16, tfio.audio.decode_wav),
        Codec.FLAC16: partial(from_int16, tfio.audio.decode_flac),
        Codec.VORBIS: tfio.audio.decode_vorbis,
        Codec.MP3: tfio.audio.decode_mp3,
    }

    @traced
    def attempt(path: tf.Tensor, record: Record) -> tuple[tf.Tensor, tf.Tensor]:
        contents = read_stored(path, record)
        branches = [partial(decode, contents) for decode in decoders.values()]
        samples = tf.switch_case(tf.cast(record["codec"] - min(decoders), tf.int32), branches)
        start = tf.maximum(record["start"], 0)
        samples = tf.cond(record["start"] < 0, lambda: samples, lambda: samples[start : start + record["num_samples"]])
        shape = tf.stack([record["num_samples"], record["channels"]])
        with tf.control_dependencies([tf.debugging.assert_equal(tf.shape(samples, tf.int64), shape)]):
            mono = tf.cond(
                record["channel"] < 0, lambda: tf.reduce_mean(samples, 1), lambda: samples[:, record["channel"]]
            )
            return tf.ensure_shape(mono, [None]), tf.constant("")

    def decode_plain(path: tf.Tensor, record: Record) -> tuple[tf.Tensor, tf.Tensor]:
        # A dataset is the one place where a graph can catch an error.
        attempted = tf.data.Dataset.from_tensors((path, record)).map(attempt).ignore_errors()
        cause = "cannot be read by tensorflow-io: it is missing, damaged, or has changed since it was indexed"
        return attempted.concatenate(tf.data.Dataset.from_tensors((tf.zeros([0]), cause))).take(1).get_single_element()

    def decode(path: tf.Tensor, record: Record) -> tuple[tf.Tensor, tf.Tensor]:
        other = (record["codec"] < int(min(decoders))) | (record["codec"] > int(max(decoders)))
        other |= tf.strings.length(record.get("pieces", "")) > 0
        return tf.cond(other, lambda: decode_with_soundfile(path, record), lambda: decode_plain(path, record))

    def decode_any(path: tf.Tensor, record: Record) -> tuple[tf.Tensor, tf.Tensor]:
        return (decode_plain if set(codecs) <= set(decoders) and "pieces" not in record else decode)(path, record)

    return decode_any
