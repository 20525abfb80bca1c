"""Files at a local path, or at a URL that `tf.io.gfile` opens. Only a URL imports TensorFlow.

Every failure is an OSError with `errno`, `strerror` and `filename`, as for a local file.
"""

import errno
import hashlib
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

CHUNK_BYTES = 1 << 19  # larger ones come from the kernel, page by page, for each read
REQUESTS = 16  # that are worth having under way at a time
_URL = re.compile(r"[A-Za-z][A-Za-z0-9.]*://")
_RAM_DEPTH = 8


class Version(NamedTuple):
    """What tells one content of a file from another."""

    size: int
    mtime_ns: int


def is_remote(path: Any) -> bool:
    """
    >>> is_remote("gs://bucket/a.zip"), is_remote("data/gs://a.zip")
    (True, False)
    """
    return bool(_URL.match(os.fsdecode(path)))


@contextmanager
def _gfile(url: str) -> Iterator[Any]:
    import tensorflow as tf

    try:
        yield tf.io.gfile
    except tf.errors.NotFoundError:
        raise OSError(errno.ENOENT, os.strerror(errno.ENOENT), url) from None
    except tf.errors.OpError as error:
        raise OSError(errno.EIO, error.message.rstrip(". \n"), url) from None


@contextmanager
def opened(path: str) -> Iterator[IO[bytes]]:
    if is_remote(path):
        with _gfile(path) as gfile, gfile.GFile(path, "rb") as file:
            yield file
    else:
        with open(path, "rb") as file:
            yield file


def chunks(path: str) -> Iterator[bytes]:
    with opened(path) as file:
        yield from iter(lambda: file.read(CHUNK_BYTES), b"")


def read(path: str | bytes, offset: int = 0, size: int = -1) -> bytes:
    """`size` bytes from `offset`, or fewer where the file ends. -1 reads all the rest."""
    with opened(os.fsdecode(path)) as file:
        file.seek(offset)
        return file.read(size)


def version(path: str) -> Version:
    """Where the storage keeps no times, as `ram://`, a digest of the content stands in for the time."""
    if not is_remote(path):
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode):
            return Version(status.st_size, status.st_mtime_ns)
    else:
        with _gfile(path) as gfile:
            status = gfile.stat(path)
        if not status.is_directory:
            return Version(status.length, status.mtime_nsec or _digest(path))
    raise OSError(errno.EISDIR, "it is not a regular file", path)


def _digest(path: str) -> int:
    """60 bits, which as nanoseconds are a date that file systems can hold."""
    digest = hashlib.sha256()
    for chunk in chunks(path):
        digest.update(chunk)
    return int(digest.hexdigest()[:15], 16)


def stamp(url: str | bytes) -> list[int] | None:
    """The version as a list; None if the file is not there."""
    try:
        return list(version(os.fsdecode(url)))
    except OSError:
        return None


def exists(url: str) -> bool:
    with _gfile(url) as gfile:
        return gfile.exists(url)


def glob(pattern: str) -> list[str]:
    with _gfile(pattern) as gfile:
        return sorted(gfile.glob(pattern))


def names_in(url: str) -> list[str]:
    """The files and folders in a remote folder, whose `url` ends with a slash."""
    with _gfile(url) as gfile:
        names = gfile.listdir(url)
        if url.startswith("ram://"):  # which does not list the folders that only the paths of its files imply
            deeper = (path for depth in range(1, _RAM_DEPTH) for path in gfile.glob(url + "*/" * depth + "*"))
            names += [path.removeprefix(url) for path in deeper]
    return sorted({name.partition("/")[0] for name in names} - {"", ".", ".."})


def upload(path: str, url: str) -> None:
    with _gfile(url) as gfile:
        gfile.makedirs(url.rpartition("/")[0])
        gfile.copy(path, url, overwrite=True)
