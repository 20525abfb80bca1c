"""The decoders other than the native one. They take one utterance at a time."""

import os
from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from ..audio import soundfile_decoder
from ..audio.limits import AudioError
from ..audio.probe import Codec
from ..audio.stored import read_stored as read_in_python
from .library import traced
from .load import RowDecoder
from .record import FIELDS, Record
from .stored import read_stored


def _mono_in_python(path: bytes, record: dict[str, int]) -> np.ndarray:
    data = read_in_python(path, record["offset"], record["size"], record["inflated_size"], record["crc"])
    status = os.stat(path)
    if record["file_size"] >= 0 and (status.st_size, status.st_mtime_ns) != (
        record["file_size"],
        record["file_mtime_ns"],
    ):
        raise AudioError("lies in a shard that has changed since it was indexed")
    span = (record["start"], record["num_samples"]) if record["start"] >= 0 else ()
    samples, rate = soundfile_decoder.decode(data, *span)
    found, indexed = (*samples.shape, rate), (record["num_samples"], record["channels"], record["sample_rate"])
    if found != indexed:
        layout = "{} samples in {} channel(s) at {} Hz".format
        raise AudioError(f"has changed since it was indexed: it has {layout(*found)}, not {layout(*indexed)}")
    return samples[:, record["channel"]].copy() if record["channel"] >= 0 else samples.mean(axis=1)


def decode_with_soundfile(path: tf.Tensor, record: Record) -> tuple[tf.Tensor, tf.Tensor]:
    def decode(path: Any, values: np.ndarray) -> tuple[np.ndarray, bytes]:
        try:
            return _mono_in_python(
                np.asarray(path, object).item(), dict(zip(FIELDS, values.tolist(), strict=True))
            ), b""
        except AudioError as error:
            return np.zeros(0, np.float32), str(error).encode()

    values = tf.stack([record[name] for name in FIELDS])
    mono, error = tf.numpy_function(decode, [path, values], [tf.float32, tf.string])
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
        other = tf.equal(record["codec"], int(Codec.OTHER))
        return tf.cond(other, lambda: decode_with_soundfile(path, record), lambda: decode_plain(path, record))

    return decode if Codec.OTHER in codecs else decode_plain
