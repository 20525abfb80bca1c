"""`FileCache`: finds and makes the copies, which processes share.

A copy is known by its source's path, size and time, and gets that time as the last step before it is moved
into place. A file with another size or time is never used.
"""

import errno
import os
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ... import arguments, storage
from ...errors import CorpusError, warn
from ...storage import Version
from ..locks import Locks
from ..store import cache_folder, digest, lock_of, stamp
from .space import NoRoom, Space

ATTEMPTS, RETRY_SECONDS = 3, 0.05
POLL_SECONDS = 0.02
STALL_SECONDS = 10.0  # for which another process's copy may stand still
COARSEST_TIME_NS = 2 * 10**9  # of any file system
_FULL = (errno.ENOSPC, errno.EDQUOT)


class Busy(OSError):
    """Another process or thread is copying the file."""


class SourceError(OSError):
    """The source cannot be read, or is not the version that was asked for."""


class Copy:
    """A whole copy at `path`. It is not evicted until it is released, or this object is gone."""

    def __init__(self, path: Path, status: os.stat_result, locks: Locks, lock: int) -> None:
        self.path, self.mtime_ns = str(path), status.st_mtime_ns
        _mark_used(self.path)
        self.release = weakref.finalize(self, _release, self.path, locks, lock, os.getpid())


def _mark_used(path: str) -> None:
    with suppress(OSError):  # it may be another user's
        os.utime(path, ns=(time.time_ns(), os.stat(path).st_mtime_ns))


def _release(path: str, locks: Locks, lock: int, owner: int) -> None:
    if owner == os.getpid():
        _mark_used(path)
        locks.release(lock)


def _status_if_whole(path: Path, version: Version) -> os.stat_result | None:
    with suppress(OSError):
        status = path.stat()
        if status.st_size == version.size and 0 <= version.mtime_ns - status.st_mtime_ns < COARSEST_TIME_NS:
            return status
    return None


def _chunks(source: str, version: Version) -> Iterator[bytes]:
    """Raises rather than ends unless all that it gave is of that version."""
    size = 0
    try:
        for chunk in storage.chunks(source):
            if (size := size + len(chunk)) > version.size:
                break
            yield chunk
        if size == version.size and storage.version(source) == version:
            return
    except OSError as error:
        raise SourceError(error.errno, error.strerror) from None
    raise SourceError(errno.ESTALE, "it changed while it was copied")


class FileCache:
    """Where and how much `Pipeline(file_cache=...)` copies. docs/file_cache.md explains it.

    Args:
        folder: On a local disk; by default the cache folder. Any number of processes may share it.
        max_bytes: The most that all copies in the folder may take; by default half of the room on the disk.
        min_free_bytes: What copies leave free on the disk; by default 5% of it, and at most 10 GiB.
        threads: Files that a pipeline copies at a time.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        max_bytes: float | None = None,
        min_free_bytes: float | None = None,
        threads: int = 4,
    ) -> None:
        if folder is not None and (not isinstance(folder, str | os.PathLike) or storage.is_remote(folder)):
            raise ValueError(f"folder must be a local path, but is {folder!r}.")
        self.folder = (cache_folder() if folder is None else Path(folder).expanduser()).absolute()
        self.max_bytes, self.min_free_bytes = (
            None if value is None else int(min(arguments.number(name, value, 0), 2**62))
            for name, value in (("max_bytes", max_bytes), ("min_free_bytes", min_free_bytes))
        )
        self.threads = arguments.integer("threads", threads, 1, 256)
        self._spaces: dict[int, Space] = {}

    def __repr__(self) -> str:
        limits = f"max_bytes={self.max_bytes}, min_free_bytes={self.min_free_bytes}"
        return f"FileCache({str(self.folder)!r}, {limits}, threads={self.threads})"

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_spaces": {}}

    @property
    def _space(self) -> Space:
        """Each process has its own, as it has its own locks."""
        if os.getpid() not in self._spaces:
            self._spaces.setdefault(os.getpid(), Space(self.folder, self.max_bytes, self.min_free_bytes))
        return self._spaces[os.getpid()]

    @contextmanager
    def local(self, path: str | os.PathLike[str]) -> Iterator[str]:
        """The path of a copy of any file, which stays until the block ends.

        If no copy can be made, it is a local file's own path, with a warning; for a URL that is a CorpusError.
        """
        source = os.fspath(path) if storage.is_remote(path) else os.path.abspath(path)
        try:
            version = storage.version(source)
        except OSError as error:
            raise CorpusError(f"{source}: it cannot be read: {error.strerror}. Check the path.") from None
        try:
            copy = self._fetch_or_wait(source, version)
        except OSError as error:
            if storage.is_remote(source):
                raise CorpusError(self.failure(source, error)) from None
            warn(f"{self.failure(source, error)} It is read where it is.")
            copy = None
        try:
            yield copy.path if copy else source
        finally:
            if copy:
                copy.release()

    def failure(self, source: str, error: OSError) -> str:
        remedy = (
            "Check the storage" if isinstance(error, SourceError) else "Give the FileCache more room or another folder"
        )
        return f"{source}: it cannot be copied to {self.folder}: {error.strerror}. {remedy}."

    def _fetch_or_wait(self, source: str, version: Version) -> Copy:
        partial, progress, deadline = self._space.partial(digest([source, version])), None, 0.0
        while True:
            try:
                return self.fetch(source, version)
            except Busy:
                if (now := [stamp(partial)]) != progress:
                    progress, deadline = now, time.monotonic() + STALL_SECONDS
                if time.monotonic() > deadline:
                    raise
                time.sleep(POLL_SECONDS)

    def find(self, source: str, version: Version) -> Copy | None:
        """The copy of that version of `source`, if there is one."""
        key = digest([source, version])
        locks, path = self._space.locks, self._space.path(key)
        if path.exists() and locks.try_shared(lock_of(key)):
            if status := _status_if_whole(path, version):
                return Copy(path, status, locks, lock_of(key))
            locks.release(lock_of(key))
        return None

    def fetch(self, source: str, version: Version, cancelled: threading.Event | None = None) -> Copy:
        """Finds or makes the copy. Never waits for another's. Raises Busy, NoRoom, SourceError or another OSError."""
        if copy := self.find(source, version):
            return copy
        key = digest([source, version])
        locks, path = self._space.locks, self._space.path(key)
        if not locks.try_exclusive(lock_of(key)):
            raise Busy(errno.EBUSY, "another process has begun that and does not go on")
        try:
            status = _status_if_whole(path, version) or self._copy_with_retries(source, version, key, cancelled)
        except BaseException:
            locks.release(lock_of(key))
            raise
        locks.share(lock_of(key))
        return Copy(path, status, locks, lock_of(key))

    def _copy_with_retries(
        self, source: str, version: Version, key: str, cancelled: threading.Event | None
    ) -> os.stat_result:
        attempt, was_full = 1, False
        while True:
            try:
                return self._copy(source, version, key, cancelled, was_full)
            except OSError as error:
                was_full = error.errno in _FULL and not isinstance(error, NoRoom | SourceError)
                flaky = isinstance(error, SourceError) and error.errno == errno.EIO
                if attempt == ATTEMPTS or not (was_full or flaky):
                    raise
            finally:
                self._space.abandon(key)
            time.sleep(RETRY_SECONDS * attempt)
            attempt += 1

    def _copy(
        self, source: str, version: Version, key: str, cancelled: threading.Event | None, was_full: bool
    ) -> os.stat_result:
        with open(self._space.reserve(key, version.size, was_full=was_full), "wb") as file:
            if version.size and hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, version.size)
            for chunk in _chunks(source, version):
                if cancelled and cancelled.is_set():
                    raise OSError(errno.ECANCELED, "the copy was cancelled")
                file.write(chunk)
            storage.publish(file, self._space.partial(key), self._space.path(key), version.mtime_ns)
        if not (status := _status_if_whole(self._space.path(key), version)):
            raise OSError(errno.ESTALE, "the copy was changed by another program")
        return status
