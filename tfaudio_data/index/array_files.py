"""Named vectors in one file: a line of JSON, then each array at a multiple of 64 bytes."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..cache.mapping import contents
from .pages import chunks

Arrays = dict[str, np.ndarray]


def is_repeated(array: np.ndarray) -> bool:
    """Whether it is one value, broadcast."""
    return array.strides == (0,) and len(array) > 0


def repeated(array: np.ndarray, length: int) -> np.ndarray:
    """Its first value, as np.broadcast_to gives it in five times as long. That counts, with a call for each column."""
    return np.ndarray(length, array.dtype, array[:1].tobytes(), 0, (0,))


def write_arrays(arrays: Mapping[str, np.ndarray], file: IO[bytes], header: Any = None) -> None:
    stored = {name: array[:1] if is_repeated(array) else array for name, array in arrays.items()}
    layout = {name: (array.dtype.str, len(array), len(arrays[name])) for name, array in stored.items()}
    file.write(json.dumps([layout, header], default=str, skipkeys=True).encode() + b"\n")
    for array in stored.values():
        file.write(bytes(-file.tell() % 64))
        file.writelines(chunk.data for chunk in chunks(array))


def read_arrays(path: Path, mapped: bool = True, skip_bytes: int = 0) -> tuple[Arrays, Any]:
    """And the header. Raises OSError, ValueError or TypeError if the file is unusable."""
    data = contents(path) if mapped else path.read_bytes()
    offset = end.end() if (end := re.compile(b"\n").search(data, skip_bytes)) else 0
    layout, header = json.loads(bytes(data[skip_bytes:offset]))
    arrays = {}
    for name, (dtype, stored_length, length) in dict(layout).items():
        offset += -offset % 64
        stored = np.frombuffer(data, dtype, stored_length, offset)
        arrays[name] = stored if stored_length == length else repeated(stored, length)
        offset += stored.nbytes
    return arrays, header
