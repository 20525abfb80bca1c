"""Large arrays as files in the cache, so that a graph holds their names and processes share their memory.

A file is named by its content and never changes. ops/native/mapped.c reads it.
"""

import os
import tempfile
import time
from contextlib import suppress
from typing import Any

import numpy as np
import tensorflow as tf
import xxhash

from ..corpus.cache import cache_folder
from ..corpus.pages import chunks
from ..ops.library import native

LAYOUT = 1
MAPPED_FROM_BYTES = 1 << 14
UNUSED_SECONDS = 14 * 86400


def content_digest(*arrays: np.ndarray, dtype: Any = None) -> str:
    digest = xxhash.xxh3_128()
    for array in arrays:
        for chunk in chunks(array, dtype):
            digest.update(chunk.data)
    return digest.hexdigest()


def _write(values: np.ndarray, dtype: Any, path: os.PathLike[str]) -> None:
    folder = os.path.dirname(path)
    os.makedirs(folder, exist_ok=True)
    for old in os.scandir(folder):
        with suppress(OSError):
            if old.stat().st_mtime < time.time() - UNUSED_SECONDS:
                os.unlink(old)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        with open(os.path.join(scratch, "partial"), "wb") as file:
            file.writelines(chunk.data for chunk in chunks(values, dtype))
            file.flush()
            os.fsync(file.fileno())
        os.replace(file.name, path)


def mapped(values: np.ndarray, dtype: Any) -> bytes | None:
    """The path of a file that holds `values`; None if they are few, or if a graph has to hold them itself."""
    size, library = len(values) * np.dtype(dtype).itemsize, native()
    if size < MAPPED_FROM_BYTES or library is None:
        return None
    path = cache_folder() / f"columns-{LAYOUT}" / content_digest(values, dtype=dtype)
    try:
        if path.exists() and path.stat().st_size == size:
            with suppress(OSError):  # it may be another user's
                os.utime(path)
        else:
            _write(values, dtype, path)
        # This maps it for the life of the process, so the cache may be deleted from now on.
        with tf.init_scope(), tf.device("/CPU:0"):
            library.ops.tfaudio_gather(os.fsencode(path), 1, tf.zeros([0], tf.int64))
    except (OSError, tf.errors.InvalidArgumentError):
        return None
    return os.fsencode(path)
