r"""Kaldi's binary matrices: \0B, a word for the type, the shape, and the values.

FM, DM      float32 or float64 rows
CM2, CM3    rows of 16 or 8 bits, spread evenly over one range
CM          columns of 8 bits. Each has four 16-bit quantiles, which the values 0, 64, 192 and 255 stand for
"""

import re
import struct
from typing import NamedTuple

import numpy as np

from ...audio.limits import MAX_VALUES
from .source import Features

HEADER_BYTES = 22  # at most
_TYPES = {b"FM": "<f4", b"DM": "<f8", b"CM": "u1", b"CM2": "<u2", b"CM3": "u1"}


class _Header(NamedTuple):
    kind: bytes
    rows: int
    columns: int
    least: float
    range: float
    size: int


def _header(head: bytes) -> _Header:
    match = re.match(rb"\0B(FM|DM|CM[23]?) ", head)
    if not match or len(head) < match.end() + (16 if b"C" in match[1] else 10):
        raise ValueError("has features that are not a binary matrix of Kaldi")
    if b"C" in match[1]:
        least, width, rows, columns = struct.unpack_from("<ffii", head, match.end())
        header = _Header(match[1], rows, columns, least, width, match.end() + 16)
    else:
        rows, columns = struct.unpack_from("<xixi", head, match.end())
        header = _Header(match[1], rows, columns, 0.0, 0.0, match.end() + 10)
    if min(rows, columns) < 1 or rows * columns > MAX_VALUES:
        raise ValueError(f"has features in the shape {(rows, columns)}, which is empty or over the limit")
    return header


def matrix_features(path: str, offset: int, head: bytes, part: str = "") -> Features:
    """`part` is an scp's `10:19` or `10:19,0:12`: the first and the last row, and so for the columns."""
    kind, rows, columns, _, _, header_size = _header(head)
    size = header_size + rows * columns * np.dtype(_TYPES[kind]).itemsize + 8 * columns * (kind == b"CM")
    if kind == b"FM" and not part:
        return Features(path, rows, columns, offset=offset + header_size, size=size - header_size)
    ranges = []
    for written, count in zip([*part.split(","), ""], (rows, columns), strict=False):
        first, last = map(int, written.split(":")) if written.strip(":") else (0, count - 1)
        if not first <= min(last, count - 1):
            raise ValueError(f"has the range [{part}], which is not in its features of the shape {(rows, columns)}")
        ranges.append((first, min(last + 1, count) - first))
    recipe = {"kind": "kaldi", "first": ranges[0][0], "first_bin": ranges[1][0]}
    return Features(path, ranges[0][1], ranges[1][1], offset=offset, size=size, recipe=recipe)


def load_matrix(data: bytes | memoryview) -> np.ndarray:
    kind, rows, columns, least, width, at = _header(bytes(data[:HEADER_BYTES]))
    if kind != b"CM":
        values = np.frombuffer(data, _TYPES[kind], rows * columns, at).reshape(rows, columns)
        return least + values * (width / np.iinfo(values.dtype).max) if b"C" in kind else values
    quantiles = least + np.frombuffer(data, "<u2", 4 * columns, at).reshape(columns, 4) * (width / 65535)
    codes = np.frombuffer(data, "u1", rows * columns, at + 8 * columns).reshape(columns, rows)
    return np.stack([np.interp(c, (0, 64, 192, 255), q) for c, q in zip(codes, quantiles, strict=True)], axis=1)
