"""The folder of the file cache, and the room in it.

    files-1/locks          a lock for each copy, and in its first 8 bytes the size of all copies
    files-1/partial/KEY    a copy under way, or one that was killed; it has its full size from the start
    files-1/K/KEY          a whole or a sparse copy. Its access time is its last use

Whoever reads a copy holds its lock shared; whoever writes or deletes it, exclusively. One more lock guards
the accounts, and is never held during a copy. The recorded size may be too high, but never too low: it is
raised before a file is made, lowered after one is deleted, and counted anew before anything is evicted.
"""

import errno
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from ..folders import make_folder, open_file
from ..store import Store, lock_of

ACCOUNTS = 0  # the number of its lock
ACCOUNTS_TIMEOUT_SECONDS = 10.0
DEFAULT_FLOOR_SHARE, DEFAULT_FLOOR_BYTES = 0.05, 10 << 30
RECOUNT_SHARE = 0.05  # of the time, at most, while there are old files left to evict
# With so much room to spare, the disk and the partial copies are looked at only once in so many seconds.
AMPLE_BYTES, LOOK_SECONDS = 1 << 28, 1.0


class NoRoom(OSError):
    """The limits leave no room for a file. `for_now` is false if that would be so in an empty cache too."""

    def __init__(self, cause: str, *, for_now: bool) -> None:
        super().__init__(errno.ENOSPC, cause)
        self.for_now = for_now


def _files(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    with suppress(FileNotFoundError, NotADirectoryError):
        for entry in list(os.scandir(folder)):
            with suppress(FileNotFoundError, ValueError):
                lock_of(entry.name)
                yield entry.name, entry.stat()


class Space:
    def __init__(self, folder: Path, max_bytes: int | None, min_free_bytes: int | None) -> None:
        store, self._max_bytes, self._min_free_bytes = Store("files", 1, folder), max_bytes, min_free_bytes
        self._folder, self._root, self.locks = folder, store.folder, store.locks
        self._oldest: list[tuple[int, str]] = []  # as of the last count, the oldest last
        self._recount_at = self._look_at = 0.0
        self._ample = 0  # as of the last look, the size of all copies up to which there is room to spare

    def path(self, key: str) -> Path:
        return self._root / f"{key[0]}/{key}"

    def partial(self, key: str) -> Path:
        return self._root / f"partial/{key}"

    def _accounts(self) -> AbstractContextManager[None]:
        return self.locks.exclusive(ACCOUNTS, ACCOUNTS_TIMEOUT_SECONDS)

    def _used(self) -> int:
        recorded = os.pread(self.locks.descriptor(), 8, 0)
        return int.from_bytes(recorded, "little") if len(recorded) == 8 else self._count()

    def _record(self, used: int) -> None:
        with suppress(OSError):  # on a full disk that holds no record yet
            os.pwrite(self.locks.descriptor(), max(used, 0).to_bytes(8, "little"), 0)

    def _count(self) -> int:
        start = time.monotonic()
        # Partial copies first, so that one which is completed meanwhile is not missed.
        sizes = {key: status.st_size for key, status in _files(self._root / "partial")}
        whole = [file for digit in "0123456789abcdef" for file in _files(self._root / digit)]
        sizes |= {key: status.st_size for key, status in whole}
        self._oldest = sorted(((status.st_atime_ns, key) for key, status in whole), reverse=True)
        self._recount_at = start + (time.monotonic() - start) / RECOUNT_SHARE
        self._record(used := sum(sizes.values()))
        return used

    def _delete(self, path: Path) -> None:
        with suppress(FileNotFoundError):
            size, used = path.stat().st_size, self._used()
            path.unlink()
            self._record(used - size)

    def _delete_if_idle(self, path: Path, last_used_ns: int | None = None) -> None:
        with self.locks.if_idle(lock_of(path.name)) as is_idle, suppress(FileNotFoundError, PermissionError):
            if is_idle and last_used_ns in (None, path.stat().st_atime_ns):
                self._delete(path)

    def _lacking(self, size: int) -> int:
        """The bytes to evict for a file of `size`."""
        used, disk = self._used(), shutil.disk_usage(self._root)
        promised = sum(max(0, status.st_size - 512 * status.st_blocks) for _, status in _files(self._root / "partial"))
        free, limit, floor = disk.free - promised, self._max_bytes, self._min_free_bytes
        if limit is None:
            limit = (free + used) // 2
        if floor is None:
            floor = min(int(DEFAULT_FLOOR_SHARE * disk.total), DEFAULT_FLOOR_BYTES)
        if size > limit:
            raise NoRoom(f"its {size} bytes are over the cache's limit of {limit}", for_now=False)
        if size > free + used - floor:
            raise NoRoom(f"its {size} bytes would leave less than {floor} free on the disk", for_now=False)
        most = min(limit, used + free - floor)
        self._ample, self._look_at = most - AMPLE_BYTES, time.monotonic() + LOOK_SECONDS
        return used + size - most

    def _evict(self, size: int, least: int) -> None:
        """Deletes the oldest idle files until `size` fits, and at least `least` bytes if there are so many."""
        if not least and self._lacking(size) <= 0:
            return
        if counted := time.monotonic() >= self._recount_at:
            self._count()
        most = self._used() - least
        while (lacking := self._lacking(size)) > 0 or self._used() > most:
            if self._oldest:
                last_used_ns, key = self._oldest.pop()
                self._delete_if_idle(self.path(key), last_used_ns)
            elif not counted:
                self._count()
                counted = True
            elif lacking > 0:
                raise NoRoom("the files that are in use fill the cache", for_now=True)
            else:
                return

    def reserve(self, key: str, size: int, *, was_full: bool) -> int:
        """Makes the partial file, and returns its descriptor. The caller has the key's lock.

        After the disk `was_full` in spite of the figures, as under a quota, old files go whatever these say.
        """
        make_folder(self.path(key).parent, self._folder)
        stale = [path for path in (self.path(key), self.partial(key)) if path.exists()]
        with self._accounts():
            for path in stale:
                self._delete(path)
            if (used := self._used()) + size > self._ample or was_full or time.monotonic() > self._look_at:
                for other, _ in _files(self._root / "partial"):
                    self._delete_if_idle(self.partial(other))
                self._evict(size, max(size, 1) * was_full)
                used = self._used()
            self._record(used + size)
            file = open_file(self.partial(key), os.O_WRONLY | os.O_EXCL, self._folder)
            try:
                os.ftruncate(file, size)
            except OSError:
                os.close(file)
                raise
            return file

    def abandon(self, key: str) -> None:
        """Deletes the partial file. If that fails, the next reservation does it."""
        if self.partial(key).exists():
            with suppress(OSError), self._accounts():
                self._delete(self.partial(key))
