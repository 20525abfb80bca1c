"""The bytes of an utterance: a whole file, a range of one, several ranges, or a zip member."""

import ctypes
import errno
import mmap
import os
import stat
import struct
import weakref
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np

from .. import storage
from . import native_decoder
from .limits import MAX_STORED_BYTES, AudioError, Passing

PIECE = struct.Struct("<qq")  # offset and size
MAP_FROM_BYTES = 1 << 16
_LASTING = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)  # any other may pass while the file stays
_TOO_LARGE = "is over the limit of 2 GiB"


def changed(is_shard: bool) -> str:
    return f"lies in a {'shard' if is_shard else 'file'} that has changed since it was indexed"


def _guarded(file: IO[bytes]) -> tuple[mmap.mmap, Callable[[], object]] | None:
    """The file, mapped, and what ends the guard early.

    If the file shrinks, what is gone reads as zeros, where a plain mapping would kill the process.
    """
    if not (codecs := native_decoder.library()):
        return None
    data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    handle = codecs.tfaudio_guard(
        ctypes.c_void_p(np.frombuffer(data, np.uint8).ctypes.data), ctypes.c_size_t(len(data))
    )
    if handle < 0:
        return None
    release = weakref.finalize(data, codecs.tfaudio_release, handle)
    release.atexit = False
    return data, release


@contextmanager
def contents(file: IO[bytes]) -> Iterator[mmap.mmap | bytes]:
    """All of a file that another program may cut meanwhile."""
    if not (guarded := _guarded(file)):
        yield file.read()
        return
    data, release = guarded
    with data:
        try:
            yield data
        finally:
            release()


def _large(path: str | bytes, offset: int, count: int) -> memoryview:
    with open(path, "rb") as file:
        if guarded := _guarded(file):
            return memoryview(guarded[0])[offset : offset + count]
        file.seek(offset)
        return memoryview(file.read(count))


def _small(path: str | bytes, offset: int, count: int) -> memoryview:
    """Making a file object would take longer than the read."""
    file = os.open(path, os.O_RDONLY)
    try:
        return memoryview(os.pread(file, count, offset))
    finally:
        os.close(file)


def _read(path: str | bytes, offset: int, size: int, version: storage.Version | None) -> memoryview:
    """Much of a local file is mapped, so that only what is looked at gets read."""
    try:
        if storage.is_remote(path):
            data = memoryview(storage.read(path, offset, size, version))
        else:
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode):
                raise AudioError("cannot be read: it is not a regular file")
            count = max(0, min(status.st_size - offset, status.st_size if size < 0 else size))
            data = (_large if count > MAP_FROM_BYTES else _small)(path, offset, count)
    except MemoryError:
        raise Passing("does not fit into memory") from None
    except storage.Changed:
        raise Passing(changed(version is not None)) from None
    except (OSError, ValueError) as error:
        kind = Passing if isinstance(error, OSError) and error.errno not in _LASTING else AudioError
        raise kind(f"cannot be read: {getattr(error, 'strerror', error)}") from None
    if len(data) < size:
        raise AudioError("is cut short: it lies past the end of the file")
    return data


def read_raw(
    path: str | bytes, offset: int, size: int, pieces: bytes, version: storage.Version | None = None
) -> memoryview:
    """As they lie in the file. One at a URL has to be of the `version`."""
    if size > MAX_STORED_BYTES:
        raise AudioError(_TOO_LARGE)
    if pieces:
        return memoryview(b"".join(bytes(_read(path, at, count, version)) for at, count in PIECE.iter_unpack(pieces)))
    return _read(path, offset, size, version)


def unpacked(data: memoryview, inflated_size: int, crc: int) -> memoryview:
    """Raw bytes, inflated and checked if they are a zip member."""
    if inflated_size > MAX_STORED_BYTES:
        raise AudioError(_TOO_LARGE)
    if inflated_size:
        try:
            data = memoryview(zlib.decompressobj(-15).decompress(data, inflated_size + 1))
        except zlib.error:
            data = memoryview(b"")
        except MemoryError:
            raise Passing(f"does not fit into memory: it inflates to {inflated_size} bytes") from None
        if len(data) != inflated_size:
            raise AudioError("is damaged: its zip member does not inflate")
    if crc >= 0 and zlib.crc32(data) != crc:
        raise AudioError("is damaged: its zip member fails its checksum")
    return data


def read_stored(
    path: str | bytes, offset: int = 0, size: int = -1, inflated_size: int = 0, crc: int = -1, pieces: bytes = b""
) -> memoryview:
    """The arguments are columns of the index."""
    data = read_raw(path, offset, size, pieces)
    return data if pieces else unpacked(data, inflated_size, crc)
