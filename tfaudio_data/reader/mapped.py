"""Large arrays as files in the cache, so that a graph holds their names and processes share their memory.

A file is named by its content and never changes. ops/native/cached/mapped.c reads it.
"""

import ctypes
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..cache.mapping import contents
from ..cache.store import Entry, Store, stamp
from ..index.pages import chunks, content_digest
from ..ops.library import native

COLUMNS = Store("columns", 2)
MAPPED_FROM_BYTES = 1 << 14
UNUSED_SECONDS = 14 * 86400
_lent: dict[Entry, memoryview] = {}  # to the ops, for the life of the process


def _stored(entry: Entry, values: np.ndarray, dtype: Any) -> memoryview | None:
    def read(path: Path) -> memoryview | None:
        with suppress(OSError):  # it may be another user's
            os.utime(path)
        return data if len(data := contents(path)) == len(values) * np.dtype(dtype).itemsize else None

    def write(_: object, file: IO[bytes]) -> None:
        for path, status in COLUMNS.files().items():
            if status.st_mtime < time.time() - UNUSED_SECONDS:
                with suppress(OSError):
                    path.unlink()
        file.writelines(chunk.data for chunk in chunks(values, dtype))

    return entry.get(read, lambda: None, write, unwritable=lambda _: None)


def mapped(values: np.ndarray, dtype: Any) -> bytes | None:
    """The path of a file that holds `values`; None if they are few, or if a graph has to hold them itself."""
    if len(values) * np.dtype(dtype).itemsize < MAPPED_FROM_BYTES or not (library := native()):
        return None
    entry = COLUMNS.entry(content_digest(values, dtype=dtype))
    if (data := _stored(entry, values, dtype)) is None:
        return None
    if _lent.setdefault(entry, data) is data:
        address = np.frombuffer(data, np.uint8).ctypes.data
        library.symbols.tfaudio_use_column(
            os.fsencode(entry.path), ctypes.c_void_p(address), ctypes.c_size_t(len(data))
        )
    return os.fsencode(entry.path)


def restore_columns() -> None:
    """Writes again the files that were deleted or cut, for other processes that run this one's graphs."""
    for entry, data in list(_lent.items()):
        if entry.folder == COLUMNS.folder and (stamp(entry.path) or [0])[0] != len(data):
            _stored(entry, np.frombuffer(data, np.uint8), np.uint8)
