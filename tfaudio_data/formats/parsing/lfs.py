"""What a clone holds in place of a large file that was not fetched."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ...errors import CorpusError

_START = b"version https://git-lfs"
_MAX_BYTES = 1024
IS_POINTER = "is a Git LFS pointer, not the data. Run `git lfs pull` in its clone"


def is_pointer(data: bytes | memoryview) -> bool:
    return len(data) < _MAX_BYTES and data[: len(_START)] == _START


def refuse_pointers(files: Iterable[Path]) -> None:
    for file in files:
        with suppress(OSError):  # which the reader tells
            if 0 < file.stat().st_size < _MAX_BYTES and is_pointer(file.read_bytes()):
                raise CorpusError(f"{file}: it {IS_POINTER}.")
