"""The arrays of one stream."""

import os
from collections.abc import Mapping, Sequence

import numpy as np

from .array_files import Arrays
from .columns import STREAM_COLUMNS, STREAM_SHARD_COLUMNS, STREAM_STRINGS, Stored, key_of, pack_strings

Stamps = Mapping[str, list[int] | None]


def path_columns(stream: str, paths: Sequence[str], stamps: Stamps) -> Arrays:
    """Those of one shard. If its rows lie in one of the files in `stamps`, that is checked as they are read."""
    distinct = set(paths) - {""}
    known = stamps.get(next(iter(distinct))) if len(distinct) == 1 else None
    root = os.fsencode(os.path.commonprefix(list(distinct)))
    name_of = {path: os.fsencode(path)[len(root) :] for path in (*distinct, "")}
    names = list(map(name_of.__getitem__, paths))
    size, mtime_ns = (known or [-1, -1])[:2]
    return {
        **pack_strings(key_of(stream, "name"), names),
        **pack_strings(key_of(stream, "root"), [root]),
        key_of(stream, "file_size"): np.array([size], np.int64),
        key_of(stream, "file_mtime_ns"): np.array([mtime_ns], np.int64),
    }


def _column(values: Sequence[int], dtype: type) -> np.ndarray:
    if values and values.count(values[0]) == len(values):  # as in most columns
        return np.array(values[:1], np.int64).astype(dtype).repeat(len(values))
    return np.fromiter(values, np.int64, len(values)).astype(dtype)


def stream_arrays(stream: str, rows: Sequence[Stored], stamps: Stamps) -> Arrays:
    """Those of one shard."""
    values = dict(zip(Stored._fields, list(zip(*rows, strict=True)) or [()] * len(Stored._fields), strict=True))
    arrays = {key_of(stream, name): _column(values[name], dtype) for name, dtype in STREAM_COLUMNS.items()}
    for name in ("pieces", "recipe", "cause"):
        arrays |= pack_strings(key_of(stream, name), values[name])
    return arrays | path_columns(stream, values["path"], stamps)


def absent_stream(stream: str, num_rows: int, num_shards: int) -> Arrays:
    arrays = {
        name: np.broadcast_to(np.array(getattr(Stored(), name), t), num_rows) for name, t in STREAM_COLUMNS.items()
    }
    for name in STREAM_STRINGS:
        arrays |= {name: np.zeros(0, np.uint8), f"{name}_sizes": np.broadcast_to(np.int32(0), num_rows)}
    arrays |= {name: np.full(num_shards, -1, t) for name, t in STREAM_SHARD_COLUMNS.items()}
    return {key_of(stream, name): array for name, array in (arrays | pack_strings("root", [b""] * num_shards)).items()}
