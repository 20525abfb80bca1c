"""A row of the index to samples, in Python. ops/native/record.c does the same in C."""

from collections.abc import Callable, Mapping

import numpy as np

from .. import storage
from .codecs import RAW_TYPES, Codec, as_wav
from .limits import AudioError, Passing, check_samples
from .stored import read_stored

NO_AUDIO = 'has no audio, only stored features, which features="stored" gives'
Decoder = Callable[[memoryview, int, int], tuple[np.ndarray, int]]


def has_changed(path: str | bytes, size: int, mtime_ns: int) -> bool:
    """Whether a file is there, but not as it was indexed. A time of -1 stands for any."""
    if size < 0 or not (now := storage.stamp(path)):
        return False
    return now[0] != size or mtime_ns not in (-1, now[1])


def stored_bytes(path: str | bytes, record: Mapping[str, int], pieces: bytes = b"") -> memoryview:
    if record["codec"] == Codec.NONE:
        raise AudioError(NO_AUDIO)
    if has_changed(path, max(record["file_size"], record.get("whole_size", -1)), record["file_mtime_ns"]):
        kind = "file" if record["file_mtime_ns"] == -1 else "shard"
        raise AudioError(f"lies in a {kind} that has changed since it was indexed")
    return read_stored(path, record["offset"], record["size"], record["inflated_size"], record["crc"], pieces)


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
