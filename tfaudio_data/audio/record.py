"""A row of the index to samples, in Python. ops/native/record.c does the same in C."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from .. import storage
from ..cache.files.cache import FileCache
from .codecs import RAW_TYPES, Codec, as_wav
from .limits import AudioError, Passing, check_samples
from .stored import changed, read_raw, unpacked

NO_AUDIO = 'has no audio, only stored features, which features="stored" gives'
LONG_BYTES = 1 << 21
Decoder = Callable[[memoryview, int, int], tuple[np.ndarray, int]]


def has_changed(path: str | bytes, size: int, mtime_ns: int) -> bool:
    """Whether a file is there, but not as it was indexed. A time of -1 stands for any."""
    if size < 0 or not (now := storage.stamp(path)):
        return False
    return now[0] != size or mtime_ns not in (-1, now[1])


def is_long_span(record: Mapping[str, Any]) -> bool:
    """Whether it is a span of a recording that may be too large to be fetched for each of its spans."""
    return record["start"] >= 0 and not 0 <= record["size"] <= LONG_BYTES


def _from_copy(url: str, record: Mapping[str, Any], pieces: bytes) -> memoryview | None:
    """None if the file cache cannot have the file as it was indexed."""
    with suppress(OSError, AudioError):
        version = storage.version(url)
        if record["file_mtime_ns"] in (-1, version.mtime_ns) and _indexed_size(record) in (-1, version.size):
            copy = FileCache().fetch_or_wait(url, version)
            data = read_raw(copy.path, record["offset"], record["size"], pieces)
            return data if copy.is_sound() else None
    return None


def _indexed_size(record: Mapping[str, Any]) -> int:
    return max(record["file_size"], record.get("whole_size", -1))


def raw_bytes(path: str | bytes, record: Mapping[str, Any], pieces: bytes) -> memoryview:
    """The record's bytes as they lie in its file, unless that has changed. Its "fetched", if any, gives them."""
    if "fetched" in record:
        return record["fetched"]()
    is_remote, version = storage.is_remote(path), storage.Version(_indexed_size(record), record["file_mtime_ns"])
    if is_remote and is_long_span(record) and (data := _from_copy(os.fsdecode(path), record, pieces)):
        return data
    if is_remote and version.size >= 0 and version.mtime_ns != -1:  # the answer tells its version
        return read_raw(path, record["offset"], record["size"], pieces, version)
    if has_changed(path, *version):
        raise AudioError(changed(version.mtime_ns != -1))
    return read_raw(path, record["offset"], record["size"], pieces)


def stored_bytes(path: str | bytes, record: Mapping[str, int], pieces: bytes = b"") -> memoryview:
    if record["codec"] == Codec.NONE:
        raise AudioError(NO_AUDIO)
    data = raw_bytes(path, record, pieces)
    return data if pieces else unpacked(data, record["inflated_size"], record["crc"])


def encoded_file(path: str | bytes, record: Mapping[str, int], pieces: bytes = b"") -> bytes:
    """The stored bytes, with a WAV header if they are raw samples."""
    data, codec = stored_bytes(path, record, pieces), Codec(record["codec"])
    return as_wav(data, codec, record["sample_rate"], record["channels"]) if codec in RAW_TYPES else bytes(data)


def _raw_samples(data: memoryview, dtype: np.dtype, channels: int, start: int, count: int) -> np.ndarray:
    stored = np.frombuffer(data, dtype).reshape(-1, channels)[start : start + count if count >= 0 else None]
    with np.errstate(over="ignore", invalid="ignore"):
        samples = stored.astype(np.float32)
    if dtype.kind == "i":
        samples /= 2 ** (8 * dtype.itemsize - 1)
    check_samples(samples)
    return samples


def load_samples(path: str | bytes, record: Mapping[str, int], pieces: bytes, decode: Decoder) -> np.ndarray:
    """float32 [samples, channels] of the record's span, with all channels."""
    before = None if storage.is_remote(path) else storage.stamp(path)
    data, codec = stored_bytes(path, record, pieces), Codec(record["codec"])
    span = (record["start"], record["num_samples"]) if record["start"] >= 0 else (0, -1)
    if codec in RAW_TYPES:
        samples, rate = _raw_samples(data, RAW_TYPES[codec], record["channels"], *span), record["sample_rate"]
    else:
        samples, rate = decode(data, *span)
    if before and has_changed(path, *before):
        raise Passing("has changed while it was read")
    found = (*samples.shape, rate)
    indexed = (record["num_samples"], record["channels"], record["stored_rate"] or record["sample_rate"])
    if found != indexed:
        layout = "{} samples in {} channel(s) at {} Hz".format
        raise AudioError(f"has changed since it was indexed: it has {layout(*found)}, not {layout(*indexed)}")
    return samples
