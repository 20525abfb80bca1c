"""`FileCache`: finds and makes the copies, which processes share.

A whole copy gets its source's time as the last step before it is moved into place. A file with another size or time
is never used.
"""

import errno
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO, TypeVar

from ... import arguments, storage
from ...errors import CorpusError, warn
from ...storage import Part, Version
from ...storage.sums import EXPECTED
from ..folders import cache_folder
from ..store import digest, lock_of, stamp
from .copies import Copy, SparseCopy
from .space import NoRoom, Space

C = TypeVar("C", bound=Copy)
_Write = Callable[[Callable[[int], IO[bytes]]], tuple[IO[bytes], Version]]  # reserves a file of a size, and fills it
ATTEMPTS, RETRY_SECONDS = 3, 0.05
POLL_SECONDS = 0.02
STALL_SECONDS = 10.0  # for which another process's copy may stand still
LOCAL_THREADS = 4
_FULL = (errno.ENOSPC, errno.EDQUOT)


class Busy(OSError):
    """Another process or thread is copying the file."""


class SourceError(OSError):
    """The source cannot be read, or is not the version that was asked for."""


def _key(source: str, version: Version | None, kind: type[Copy] = Copy) -> str:
    """That of a whole copy from a URL has no version, so that one request is enough to make it."""
    if kind is SparseCopy:  # its blocks were checked against what was expected then
        return digest([source, version, source in EXPECTED and EXPECTED[source].digest])
    return digest([source, None if storage.is_remote(source) else version])


def _parts(source: str, version: Version | None) -> Iterator[Part]:
    """Raises rather than ends unless all that it gave is of one version. That of a URL may be left open."""
    size = 0
    try:
        if storage.is_remote(source):
            yield from storage.parts(source, wanted=version)
            return
        assert version
        yield Part(b"", version)
        for chunk in storage.chunks(source):
            if (size := size + len(chunk)) > version.size:
                break
            yield Part(chunk, version)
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
        threads: Local files that a pipeline copies at a time, by default 4; or requests to URLs, by default 64.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        max_bytes: float | None = None,
        min_free_bytes: float | None = None,
        threads: int | None = None,
    ) -> None:
        if folder is not None and (not isinstance(folder, str | os.PathLike) or storage.is_remote(folder)):
            raise ValueError(f"folder must be a local path, but is {folder!r}.")
        self.folder = (cache_folder() if folder is None else Path(folder).expanduser()).absolute()
        self.max_bytes, self.min_free_bytes = (
            None if value is None else int(min(arguments.number(name, value, 0), 2**62))
            for name, value in (("max_bytes", max_bytes), ("min_free_bytes", min_free_bytes))
        )
        self.threads = None if threads is None else arguments.integer("threads", threads, 1, 256)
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
        source = storage.public(os.fspath(path)) if storage.is_remote(path) else os.path.abspath(path)
        try:
            version = storage.version(source)
        except OSError as error:
            raise CorpusError(f"{source}: it cannot be read: {error.strerror}. Check the path.") from None
        try:
            copy = self.fetch_or_wait(source, version)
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

    def fetch_or_wait(self, source: str, version: Version) -> Copy:
        """As `fetch`, but waits for another's copy while that makes progress."""
        partial, progress, deadline = self._space.partial(_key(source, version)), None, 0.0
        while True:
            try:
                return self.fetch(source, version)
            except Busy:
                if (now := [stamp(partial)]) != progress:
                    progress, deadline = now, time.monotonic() + STALL_SECONDS
                if time.monotonic() > deadline:
                    raise
                time.sleep(POLL_SECONDS)

    def _found(self, kind: type[C], source: str, version: Version) -> C | None:
        key = _key(source, version, kind)
        locks, path = self._space.locks, self._space.path(key)
        if path.exists() and locks.try_shared(lock_of(key)):
            with suppress(OSError):
                return kind(path, version, locks, lock_of(key))
            locks.release(lock_of(key))
        return None

    def find(self, source: str, version: Version) -> Copy | None:
        """The whole copy of that version of `source`, if there is one."""
        return self._found(Copy, source, version)

    def find_sparse(self, url: str, version: Version) -> SparseCopy | None:
        return self._found(SparseCopy, url, version)

    def may_have(self, url: str) -> bool:
        """Whether there is a whole copy of any version."""
        return self._space.path(_key(url, None)).exists()

    def fetch(self, source: str, version: Version | None, cancelled: threading.Event | None = None) -> Copy:
        """Finds or makes a whole copy; without a version, a new one of a URL. Never waits for another's.

        Raises Busy, NoRoom, SourceError, another OSError, or StorageError.
        """

        def copy(reserve: Callable[[int], IO[bytes]]) -> tuple[IO[bytes], Version]:
            first = next(parts := _parts(source, version))
            file = reserve(first.version.size)
            for part in chain([first], parts):
                if cancelled and cancelled.is_set():
                    raise OSError(errno.ECANCELED, "the copy was cancelled")
                file.write(part.data)
            return file, first.version

        return (version and self.find(source, version)) or self._made(Copy, _key(source, version), version, copy)

    def fetch_sparse(self, url: str, version: Version) -> SparseCopy:
        """Finds a sparse copy, or makes one that is empty and has all its room."""

        def begin(reserve: Callable[[int], IO[bytes]]) -> tuple[IO[bytes], Version]:
            SparseCopy.begin(file := reserve(SparseCopy.size_for(version)), version)
            return file, version

        return self.find_sparse(url, version) or self._made(SparseCopy, _key(url, version, SparseCopy), version, begin)

    def _made(self, kind: type[C], key: str, version: Version | None, write: _Write) -> C:
        locks, path = self._space.locks, self._space.path(key)
        if not locks.try_exclusive(lock_of(key)):
            raise Busy(errno.EBUSY, "another process has begun that and does not go on")
        try:
            copy = None
            with suppress(OSError):  # another process may have finished it just now
                copy = version and kind(path, version, locks, lock_of(key))
            copy = copy or kind(path, self._write_with_retries(key, write, kind is Copy), locks, lock_of(key))
        except BaseException:
            locks.release(lock_of(key))
            raise
        locks.share(lock_of(key))
        return copy

    def _write_with_retries(self, key: str, write: _Write, durable: bool) -> Version:
        attempt, was_full = 1, False
        while True:
            try:
                return self._write(key, write, durable, was_full)
            except OSError as error:
                was_full = error.errno in _FULL and not isinstance(error, NoRoom | SourceError)
                # The folder may have been deleted.
                passes = error.errno == (errno.EIO if isinstance(error, SourceError) else errno.ENOENT)
                if attempt == ATTEMPTS or not (was_full or passes):
                    raise
            finally:
                self._space.abandon(key)
            time.sleep(RETRY_SECONDS * attempt)
            attempt += 1

    def _write(self, key: str, write: _Write, durable: bool, was_full: bool) -> Version:
        with ExitStack() as stack:

            def reserve(size: int) -> IO[bytes]:
                file = stack.enter_context(open(self._space.reserve(key, size, was_full=was_full), "wb"))
                if size and hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file.fileno(), 0, size)
                return file

            file, version = write(reserve)
            storage.publish(file, self._space.partial(key), self._space.path(key), version.mtime_ns, durable=durable)
        return version
