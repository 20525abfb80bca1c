"""The bytes of an utterance: a whole file, a range of one, or a zip member."""

import mmap
import os
import stat
import zlib

from .limits import MAX_STORED_BYTES, AudioError


def read_stored(path: str | bytes, offset: int, size: int, inflated_size: int, crc: int) -> memoryview:
    """The arguments are columns of the index. The file is mapped, so only what is looked at gets read."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise AudioError("cannot be read: it is not a regular file")
        with open(path, "rb") as file:
            data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if status.st_size else b"")
    except (OSError, ValueError) as error:
        raise AudioError(f"cannot be read: {getattr(error, 'strerror', error)}") from None
    if size < 0:
        return data
    if max(size, inflated_size) > MAX_STORED_BYTES:
        raise AudioError("is over the limit of 2 GiB")
    if offset + size > len(data):
        raise AudioError("is cut short: it lies past the end of the file")
    data = data[offset : offset + size]
    if inflated_size:
        try:
            data = memoryview(zlib.decompressobj(-15).decompress(data, inflated_size + 1))
        except zlib.error:
            data = memoryview(b"")
        if len(data) != inflated_size:
            raise AudioError("is damaged: its zip member does not inflate")
    if crc >= 0 and zlib.crc32(data) != crc:
        raise AudioError("is damaged: its zip member fails its checksum")
    return data
