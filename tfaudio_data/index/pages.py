"""Going through an array that is mapped from a file, without its pages piling up in this process."""

import mmap
from collections.abc import Iterator
from typing import Any

import numpy as np
import xxhash

_CHUNK = 1 << 21


def let_go(array: np.ndarray) -> None:
    """Unmaps the pages of the file behind `array`, if there is a large one. They come back when they are read."""
    source: Any = array
    while isinstance(source, np.ndarray | memoryview):
        source = source.obj if isinstance(source, memoryview) else source.base
    if isinstance(source, mmap.mmap) and len(source) > 8 * _CHUNK:
        source.madvise(mmap.MADV_DONTNEED)


def chunks(array: np.ndarray, dtype: Any = None) -> Iterator[np.ndarray]:
    """Contiguous pieces."""
    for start in range(0, len(array), _CHUNK):
        yield np.ascontiguousarray(array[start : start + _CHUNK], dtype)
        if array.nbytes > mmap.PAGESIZE:
            let_go(array)


def content_digest(*arrays: np.ndarray, dtype: Any = None) -> str:
    digest = xxhash.xxh3_128()
    for array in arrays:
        for chunk in chunks(array, dtype):
            digest.update(chunk.data)
    return digest.hexdigest()
