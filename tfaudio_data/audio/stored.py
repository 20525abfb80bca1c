"""The bytes of an utterance: a whole file, a range of one, several ranges, or a zip member."""

import mmap
import os
import stat
import struct
import zlib

from .. import storage
from .limits import MAX_STORED_BYTES, AudioError

PIECE = struct.Struct("<qq")  # offset and size


def _read(path: str | bytes, offset: int, size: int) -> memoryview:
    """A local file is mapped, so only what is looked at gets read."""
    try:
        if storage.is_remote(path):
            data = memoryview(storage.read(path, offset, size))
        else:
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode):
                raise AudioError("cannot be read: it is not a regular file")
            with open(path, "rb") as file:
                data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if status.st_size else b"")
            data = data[offset : offset + size if size >= 0 else None]
    except (OSError, ValueError) as error:
        raise AudioError(f"cannot be read: {getattr(error, 'strerror', error)}") from None
    if len(data) < size:
        raise AudioError("is cut short: it lies past the end of the file")
    return data


def read_stored(
    path: str | bytes, offset: int = 0, size: int = -1, inflated_size: int = 0, crc: int = -1, pieces: bytes = b""
) -> memoryview:
    """The arguments are columns of the index."""
    if max(size, inflated_size) > MAX_STORED_BYTES:
        raise AudioError("is over the limit of 2 GiB")
    if pieces:
        return memoryview(b"".join(bytes(_read(path, *piece)) for piece in PIECE.iter_unpack(pieces)))
    data = _read(path, offset, size)
    if inflated_size:
        try:
            data = memoryview(zlib.decompressobj(-15).decompress(data, inflated_size + 1))
        except zlib.error:
            data = memoryview(b"")
        except MemoryError:
            raise AudioError(f"does not fit into memory: it inflates to {inflated_size} bytes") from None
        if len(data) != inflated_size:
            raise AudioError("is damaged: its zip member does not inflate")
    if crc >= 0 and zlib.crc32(data) != crc:
        raise AudioError("is damaged: its zip member fails its checksum")
    return data
