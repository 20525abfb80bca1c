"""Arrays that wait on disk, so that memory does not grow with a shard or a shuffle."""

import math
import tempfile
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Spool:
    """A file without a name in `folder`. It is gone with the last of its arrays, or with the process."""

    def __init__(self, folder: Path) -> None:
        self.file, self.lock = tempfile.TemporaryFile(dir=folder, prefix="."), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    def put(self, array: np.ndarray) -> "Spooled":
        with self.lock:
            offset = self.file.seek(0, 2)
            self.file.write(array.tobytes())
        return Spooled(self, offset, array.shape, array.dtype)

    def keep(self, data: memoryview) -> Callable[[], memoryview]:
        spooled = self.put(np.frombuffer(data, np.uint8))
        return lambda: spooled.read().data


class Spooled(NamedTuple):
    spool: Spool
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype

    def read(self) -> np.ndarray:
        with self.spool.lock:
            self.spool.file.seek(self.offset)
            data = self.spool.file.read(math.prod(self.shape) * self.dtype.itemsize)
        return np.frombuffer(data, self.dtype).reshape(self.shape)

    def mapped(self) -> np.ndarray:
        """For reading a part."""
        with self.spool.lock:
            return np.memmap(self.spool.file, self.dtype, "r", self.offset, self.shape)
