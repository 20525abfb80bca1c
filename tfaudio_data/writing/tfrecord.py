"""TFRecord files of `tf.train.Example`, written without TensorFlow.

Bytes: `id`, `audio` (an encoded file), `text`, `speaker`, `features` (a .npy file) and `tfaudio_extras`, each
absent where there is none. Integers: `sample_rate`, `num_samples` and `channels`. Float: `frame_shift`.
"""

import struct
from collections.abc import Iterable
from typing import Any

from ..formats.tfrecord import masked_crc
from .packed import Packed, Shard

FILES = ("shard-{:06d}.tfrecord",)
CODEC = "flac"


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number: int, content: bytes) -> bytes:
    return b"".join([_varint(number << 3 | 2), _varint(len(content)), content])


def _feature(value: str | bytes | float) -> bytes:
    if isinstance(value, int):
        return _field(3, _field(1, _varint(value)))
    if isinstance(value, float):
        return _field(2, _field(1, struct.pack("<f", value)))
    return _field(1, _field(1, value.encode() if isinstance(value, str) else value))


def _checked(data: bytes) -> bytes:
    return data + struct.pack("<I", masked_crc(data))


def record(values: dict[str, Any]) -> bytes:
    """An Example with one value in each feature, framed as a record."""
    entries = (_field(1, name.encode()) + _field(2, _feature(value)) for name, value in values.items())
    example = _field(1, b"".join(_field(1, entry) for entry in entries))
    return _checked(struct.pack("<Q", len(example))) + _checked(example)


def write(shard: Shard, utterances: Iterable[Packed]) -> None:
    for position, utterance in enumerate(utterances):
        values: dict[str, Any] = {} if position else {"tfaudio_stamp": shard.stamp}
        strings = {name: value for name in ("id", "text", "speaker") if (value := utterance.string(name)) is not None}
        values |= strings | utterance.extras(strings)
        values |= {name: getattr(utterance, name) for name in ("sample_rate", "num_samples", "channels", "audio")}
        if utterance.features:
            values |= {"features": utterance.features.npy(), "frame_shift": utterance.features.frame_shift}
        shard.files[0].write(record(values))
