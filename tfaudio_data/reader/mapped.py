"""Large arrays as files in the cache, so that a graph holds their names and processes share their memory.

A file is named by its content and never changes. ops/native/mapped.c reads it.
"""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import tensorflow as tf

from ..cache.store import Store
from ..index.pages import chunks, content_digest
from ..ops.library import native

COLUMNS = Store("columns", 2)
MAPPED_FROM_BYTES = 1 << 14
UNUSED_SECONDS = 14 * 86400


def _write(values: np.ndarray, dtype: Any, file: IO[bytes]) -> None:
    for path, status in COLUMNS.files().items():
        if status.st_mtime < time.time() - UNUSED_SECONDS:
            with suppress(OSError):
                path.unlink()
    file.writelines(chunk.data for chunk in chunks(values, dtype))


def mapped(values: np.ndarray, dtype: Any) -> bytes | None:
    """The path of a file that holds `values`; None if they are few, or if a graph has to hold them itself."""
    size, library = len(values) * np.dtype(dtype).itemsize, native()
    if size < MAPPED_FROM_BYTES or library is None:
        return None

    def use(path: Path) -> bytes | None:
        if path.stat().st_size != size:
            return None
        with suppress(OSError):  # it may be another user's
            os.utime(path)
        # This maps it for the life of the process, so the cache may be deleted from now on.
        with suppress(tf.errors.InvalidArgumentError), tf.init_scope(), tf.device("/CPU:0"):
            library.ops.tfaudio_gather(os.fsencode(path), 1, tf.zeros([0], tf.int64))
            return os.fsencode(path)
        return None

    entry = COLUMNS.entry(content_digest(values, dtype=dtype))
    return entry.get(use, lambda: None, lambda _, file: _write(values, dtype, file), unwritable=lambda _: None)
