"""The decoded cache: one sparse file per corpus, with a slot for each utterance that fits.

Lengths are known before decoding, so the file's size is too, and the limit is kept without any
counting at run time. ops/native/cache.c reads and fills the slots.
"""

import fcntl
import os
import shutil
import weakref
from pathlib import Path

import filelock
import numpy as np

from ..corpus.cache import cache_folder, digest
from ..corpus.derived import rows_digest
from ..corpus.index import Index
from ..errors import warn

LAYOUT = 1
HEADER_BYTES = 8


def _is_idle(path: Path) -> bool:
    with open(path, "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def _make_room(path: Path, wanted: int, limit: int | None) -> int:
    """Deletes other corpora's files that nobody uses, oldest first. Returns the bytes that `path` may have."""
    files = {file: file.stat() for file in path.parent.glob("*.f32")}
    if limit is None:
        limit = (shutil.disk_usage(path.parent).free + sum(512 * status.st_blocks for status in files.values())) // 2
    files.pop(path, None)
    room = limit - sum(status.st_size for status in files.values())
    for file in sorted(files, key=lambda file: files[file].st_mtime_ns):
        if room < wanted and _is_idle(file):
            file.unlink()
            room += files[file].st_size
    return max(room, 0)


class DecodedCache:
    """`offsets` has each row's place in the file at `path`, or -1. The file is in use while this object lives."""

    def __init__(self, index: Index, channel: int | None, limit_bytes: int | None) -> None:
        sizes = 4 * index["num_samples"].astype(np.int64) + HEADER_BYTES
        ends = np.cumsum(sizes)
        name = digest([rows_digest(index), channel])
        self.path = cache_folder() / f"decoded-{LAYOUT}" / f"{name}.f32"
        try:
            size = self._reserve(ends, limit_bytes)
        except OSError as error:
            warn(f"{self.path.parent}: the decoded cache cannot be made ({error.strerror}), so nothing is cached.")
            size = 0
        self.offsets = np.where(ends <= size, ends - sizes, -1)

    def _reserve(self, ends: np.ndarray, limit_bytes: int | None) -> int:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(self.path.with_name("lock")):
            room = _make_room(self.path, int(ends[-1]), limit_bytes)
            size = int(ends[ends <= room].max(initial=0))
            may_shrink = not self.path.exists() or _is_idle(self.path)
            file = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o666)
            weakref.finalize(self, os.close, file)
            fcntl.flock(file, fcntl.LOCK_SH)
            if may_shrink or size > os.fstat(file).st_size:
                os.ftruncate(file, size)
            os.utime(file)
        return size
