"""Parses tf.train.Example without TensorFlow, and tells where in the record each value lies."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

BYTES, FLOATS, INTEGERS = 1, 2, 3  # the kinds of a Feature
_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
MALFORMED = "is not a tf.train.Example"


class Feature(NamedTuple):
    kind: int
    ranges: list[tuple[int, int]]  # the start and end of each string, or of each run of numbers


def _varint(data: bytes, at: int, end: int) -> tuple[int, int]:
    if at < end and data[at] < 128:  # as most are
        return data[at], at + 1
    value = 0
    for place in range(at, min(end, at + 10)):
        value |= (data[place] & 127) << 7 * (place - at)
        if data[place] < 128:
            return value, place + 1
    raise ValueError(MALFORMED)


def message_fields(data: bytes, at: int, end: int) -> Iterator[tuple[int, int, int]]:
    """The number of each field of a protocol buffer, and the start and end of its value."""
    while at < end:
        tag, start = _varint(data, at, end)
        if tag & 7 == _DELIMITED:
            size, start = _varint(data, start, end)
            at = start + size
        elif tag & 7 == _VARINT:
            at = _varint(data, start, end)[1]
        else:
            at = start + _FIXED_SIZES.get(tag & 7, end + 1)
        if at > end:
            raise ValueError(MALFORMED)
        yield tag >> 3, start, at


def parse_example(data: bytes) -> dict[str, Feature]:
    """Of a SequenceExample, the context. Raises ValueError."""
    features = {}
    for number, *whole in message_fields(data, 0, len(data)):
        for _, *pair in message_fields(data, *whole) if number == 1 else ():
            parts = {part: (start, end) for part, start, end in message_fields(data, *pair)}
            name = data[slice(*parts.get(1, (0, 0)))].decode(errors="replace")
            for kind, *values in message_fields(data, *parts.get(2, (0, 0))):
                if kind in (BYTES, FLOATS, INTEGERS):
                    features[name] = Feature(kind, [(start, end) for _, start, end in message_fields(data, *values)])
    return features


def numbers(data: bytes, feature: Feature) -> np.ndarray:
    """float32 or int64."""
    joined = b"".join(data[start:end] for start, end in feature.ranges)
    if feature.kind == FLOATS:
        if len(joined) % 4:
            raise ValueError(MALFORMED)
        return np.frombuffer(joined, "<f4")
    if len(joined) == 1 and joined[0] < 128:
        return np.array([joined[0]], np.int64)
    codes = np.frombuffer(joined, np.uint8)
    ends = np.flatnonzero(codes < 128) + 1
    sizes = np.diff(ends, prepend=0)
    if sizes.sum() != len(codes) or sizes.max(initial=0) > 10:
        raise ValueError(MALFORMED)
    values = np.zeros(len(ends), np.uint64)
    for place in range(sizes.max(initial=0)):
        longer = np.flatnonzero(sizes > place)
        values[longer] |= (codes[ends[longer] - sizes[longer] + place] & 127).astype(np.uint64) << np.uint64(7 * place)
    return values.view(np.int64)
