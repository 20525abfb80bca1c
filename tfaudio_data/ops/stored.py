"""The bytes of an utterance, read in stock ops."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

_GZIP_HEADER = b"\x1f\x8b\x08" + bytes(7)


def _little_endian(value: tf.Tensor) -> tf.Tensor:
    characters = tf.constant([bytes([byte]) for byte in range(256)])
    return tf.strings.reduce_join(tf.gather(characters, value // 256 ** np.arange(4) % 256))


def read_stored(path: tf.Tensor, record: Mapping[str, tf.Tensor]) -> tf.Tensor:
    """`record` holds scalars, named as the columns of the index."""
    offset, size = record["offset"], record["size"]

    def read_range() -> tf.Tensor:
        footer = record["file_size"] - offset - size
        return tf.data.FixedLengthRecordDataset(path, size, offset, footer, buffer_size=size).get_single_element()

    def inflate() -> tf.Tensor:
        trailer = [_little_endian(record["crc"]), _little_endian(record["inflated_size"])]
        return tf.io.decode_compressed(tf.strings.join([_GZIP_HEADER, stored, *trailer]), "GZIP")

    stored = tf.cond(size < 0, lambda: tf.io.read_file(path), read_range)
    return tf.cond(record["inflated_size"] > 0, inflate, lambda: stored)
