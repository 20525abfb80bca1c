"""The text files of corpora: UTF-8, perhaps gzipped."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ...errors import CorpusError
from .limits import (
    FREE_INFLATED_BYTES,
    MAX_DOCUMENT_CHARACTERS,
    MAX_LINE_CHARACTERS,
    MAX_LINES_INFLATION,
    MAX_USELESS_LINES,
    check_inflated_size,
)

UNREADABLE = (OSError, EOFError, zlib.error)


def open_text(path: Path, errors: str = "strict", encoding: str = "utf-8-sig") -> IO[str]:
    return (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding=encoding, errors=errors)


@contextmanager
def _reading(path: Path, encoding: str = "utf-8-sig") -> Iterator[IO[str]]:
    try:
        with open_text(path, encoding=encoding) as file:
            yield file
    except UnicodeDecodeError as error:
        raise CorpusError(f"{path}: it is not UTF-8 text ({error.reason}). Save it as UTF-8.") from None
    except UNREADABLE as error:
        raise CorpusError(f"{path}: it cannot be read ({error}). Copy the file again.") from None


def read_lines(path: Path, keep_blank: bool = False) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    with _reading(path) as file:
        last_number, size, stored_size = 0, 0, path.stat().st_size
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), 1):
            if len(line) == MAX_LINE_CHARACTERS:
                raise CorpusError(f"{path}, line {number}: it is over the limit of {len(line)} characters.")
            if (size := size + len(line)) > FREE_INFLATED_BYTES:
                check_inflated_size(path, size, stored_size, MAX_LINES_INFLATION)
            if not line.isspace():
                last_number = number
            elif number - last_number > MAX_USELESS_LINES:
                raise CorpusError(f"{path}, line {number}: it is over the limit of {MAX_USELESS_LINES} blank lines.")
            if keep_blank or last_number == number:
                yield number, line


def read_whole(file: IO[str], path: Path, stored_size: int) -> str:
    blocks, size = [], 0
    for block in iter(lambda: file.read(1 << 20), ""):
        blocks.append(block)
        check_inflated_size(path, size := size + len(block), stored_size)
        if size > MAX_DOCUMENT_CHARACTERS:
            raise CorpusError(f"{path}: it is over the limit of {MAX_DOCUMENT_CHARACTERS} characters. Split it.")
    return "".join(blocks)


def read_document(path: Path, encoding: str = "utf-8-sig") -> str:
    with _reading(path, encoding) as file:
        return read_whole(file, path, path.stat().st_size)


def read_head(path: Path) -> str:
    """Enough to tell the format by. What is wrong with the file comes out when it is read in earnest."""
    with suppress(*UNREADABLE), open_text(path, errors="replace") as file:
        return file.read(1 << 14)
    return ""
