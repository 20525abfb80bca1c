"""What an index holds.

A *stream* says where some samples of each row lie. The utterance's own audio is the stream "", and the arrays of any
other are named STREAM/COLUMN. Stored features are the stream FEATURES, as raw float32 samples in one channel at 1 Hz.
The audio field NAME is the stream AUDIO_FIELD + NAME.
"""

import json
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, get_args

import numpy as np

FEATURES = "features"
AUDIO_FIELD = "audio:"
WRITTEN = "tfaudio_written"  # among a row's fields: the text in the file of those values that would not be spelled so


class Stored(NamedTuple):
    """One row of one stream, with the type of each column. The defaults say that the row has none of the stream."""

    path: str = ""
    pieces: bytes = b""
    recipe: bytes = b""
    offset: Annotated[int, np.int64] = 0
    size: Annotated[int, np.int64] = 0  # bytes; -1 for the whole file
    inflated_size: Annotated[int, np.int64] = 0  # 0 unless deflated
    crc: Annotated[int, np.int64] = -1  # of a zip member
    start: Annotated[int, np.int64] = -1  # first sample of a span; -1 for the whole recording
    num_samples: Annotated[int, np.int32] = 0
    sample_rate: Annotated[int, np.int32] = 1  # 0 in a row of a parallel file, until that is joined
    stored_rate: Annotated[int, np.int32] = 0  # the audio's own, where the corpus plays it at another speed
    channels: Annotated[int, np.int16] = 1
    channel: Annotated[int, np.int16] = -1  # the one that the corpus names
    codec: Annotated[int, np.int8] = 0
    num_bins: Annotated[int, np.int32] = 0  # of features
    frame_shift_ns: Annotated[int, np.int64] = 0
    first_sample: Annotated[int, np.int64] = 0  # of the recording, that the stored bytes begin with
    whole_size: Annotated[int, np.int64] = -1  # of a file whose bytes the row's place or length was taken from
    cause: bytes = b""  # why an audio field that the corpus names cannot be used


STREAM_COLUMNS = {name: get_args(kind)[1] for name, kind in Stored.__annotations__.items() if get_args(kind)}
STREAM_SHARD_COLUMNS = {"file_size": np.int64, "file_mtime_ns": np.int64}  # of the archive; -1 for loose files
# A row's position in its shard counts the utterances that could not be indexed. A fingerprint is of ids and lengths.
# `window_start` is in seconds, and -1 where the row is no window.
COLUMNS = {"position": np.int32, "has_text": np.bool_, "has_events": np.bool_, "window_start": np.float64}
COLUMNS |= STREAM_COLUMNS
SHARD_COLUMNS = {"shard_size": np.int64, "fingerprint": np.uint64, **STREAM_SHARD_COLUMNS}
# Strings are stored as their bytes end to end and as NAME_sizes. A row's path is its shard's `root` plus its `name`.
# `pieces` holds the offsets and sizes, as int64, of a record that is not one byte range. `recipe` is empty but for
# features that are not plain float32; formats/parsing/arrays.py explains it. `fields` is JSON, and `events`
# and `origins` are explained in the files of their names. Where there is a column NAME_ends, rows may share their
# bytes, as the windows of an utterance do.
STREAM_STRINGS = ("name", "pieces", "recipe", "cause")
STRINGS = ("id", "text", "fields", "events", "origins", *STREAM_STRINGS)
SHARD_STRINGS = ("root", "format")


def key_of(stream: str, column: str) -> str:
    return f"{stream}/{column}" if stream else column


def column_of(key: str) -> str:
    return key.rpartition("/")[2]


def pack_strings(name: str, values: Sequence[bytes]) -> dict[str, np.ndarray]:
    data = b"".join(values)
    sizes = np.fromiter(map(len, values), np.int32, len(values)) if data else np.zeros(len(values), np.int32)
    return {name: np.frombuffer(data, np.uint8), f"{name}_sizes": sizes}


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def _for_json(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value.tolist() if hasattr(value, "tolist") else str(value)


_JSON = json.JSONEncoder(default=_for_json, skipkeys=True, separators=(",", ":"))


def encode_fields(fields: dict[str, Any] | None) -> bytes:
    return _JSON.encode(fields).encode() if fields else b""
