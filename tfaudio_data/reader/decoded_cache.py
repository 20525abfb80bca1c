"""The decoded cache: one sparse file per corpus, with a slot for each utterance that fits.

Lengths are known before decoding, so the file's size is too, and the limit is kept without any
counting at run time. ops/native/cache.c reads and fills the slots.
"""

import os
import shutil
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from ..cache.folders import open_file
from ..cache.store import Store, lock_of
from ..errors import warn
from ..index.derived import rows_digest
from ..index.index import Index

DECODED = Store("decoded", 3)
HEADER_BYTES = 8


def _make_room(path: Path, wanted: int, limit: float | None) -> int:
    """Deletes other corpora's files that nobody uses, oldest first. Returns the bytes that `path` may have."""
    files = DECODED.files()
    if limit is None:
        limit = (shutil.disk_usage(path.parent).free + sum(512 * status.st_blocks for status in files.values())) // 2
    files.pop(path, None)
    room = limit - sum(status.st_size for status in files.values())
    for file in sorted(files, key=lambda file: files[file].st_mtime_ns):
        with DECODED.locks.if_idle(lock_of(file.name)) as is_idle:
            if room < wanted and is_idle:
                file.unlink()
                room += files[file].st_size
    return int(min(max(room, 0), wanted))


class DecodedCache:
    """`offsets` has each row's place in the file at `path`, or -1. The file is in use while this object lives."""

    def __init__(self, index: Index, identity: object, limit_bytes: float | None, counts: Any = None) -> None:
        """The slots hold `counts` floats, by default the rows' samples. `identity` is what else they depend on."""
        sizes = 4 * (index["num_samples"] if counts is None else counts).astype(np.int64) + HEADER_BYTES
        ends = np.cumsum(sizes)
        self.path = DECODED.entry([rows_digest(index), identity]).path
        try:
            size = self._reserve(ends, limit_bytes)
        except OSError as error:
            warn(f"{self.path.parent}: the decoded cache cannot be made ({error.strerror}), so nothing is cached.")
            size = 0
        self.offsets = np.where(ends <= size, ends - sizes, -1)

    def _reserve(self, ends: np.ndarray, limit_bytes: float | None) -> int:
        locks, lock = DECODED.locks, lock_of(self.path.name)
        with locks.exclusive(0):  # under which no other process has an entry's lock exclusively
            room = _make_room(self.path, int(ends[-1]), limit_bytes)
            size = int(ends[ends <= room].max(initial=0))
            with locks.if_idle(lock) as may_shrink:
                os.close(open_file(self.path, os.O_RDWR))
                os.utime(self.path)
                if may_shrink or size > self.path.stat().st_size:
                    os.truncate(self.path, size)
            if locks.try_shared(lock):
                weakref.finalize(self, locks.release, lock)
        return size
