"""The text files of corpora: UTF-8, perhaps gzipped."""

import gzip
import json
import math
import re
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from ..errors import CorpusError

MAX_LINE_CHARACTERS = 1 << 24
MAX_DOCUMENT_CHARACTERS = 1 << 30  # of a file that is parsed as a whole
MAX_NESTING = 100
MAX_TITLE_LINES = 30
MAX_USELESS_LINES = 100_000  # in a row
# What is unpacked as a whole may grow to this many bytes, plus so many times its stored size.
FREE_INFLATED_BYTES, MAX_INFLATION = 1 << 27, 100
MAX_LINES_INFLATION = 400  # for what is read line by line
UNREADABLE = (OSError, EOFError, zlib.error)
# For all that ends in `ast.parse`. In some versions of Python 3.11 and 3.12 that fails if two threads are in it.
AST_LOCK = threading.RLock()
_JSON = json.JSONDecoder(strict=False)  # tabs are often typed into texts as they are


def check_inflated_size(path: Path, size: int, stored_size: int, inflation: int = MAX_INFLATION) -> None:
    limit = FREE_INFLATED_BYTES + inflation * stored_size
    if size > limit:
        raise CorpusError(
            f"{path}: it inflates to over the limit of {limit} bytes for {stored_size} stored. "
            "If it is sound, store it without compression."
        )


def open_text(path: Path, errors: str = "strict") -> IO[str]:
    return (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig", errors=errors)


@contextmanager
def _reading(path: Path) -> Iterator[IO[str]]:
    try:
        with open_text(path) as file:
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


def read_document(path: Path) -> str:
    with _reading(path) as file:
        return read_whole(file, path, path.stat().st_size)


def read_head(path: Path) -> str:
    """Enough to tell the format by. What is wrong with the file comes out when it is read in earnest."""
    with suppress(*UNREADABLE), open_text(path, errors="replace") as file:
        return file.read(1 << 14)
    return ""


def is_title(line: str) -> bool:
    """Whether a line above a file's first JSON object is a heading or a comment, and not the rest of one."""
    return line.lstrip().startswith(("#", "//")) or not re.search(r'[{}]|^\s*\[\s*(["\[]|$)|"\s*:', line)


def json_lines(path: Path) -> Iterator[tuple[str, dict[str, Any] | str]]:
    """The place of each row, and its object or why it is none. Titles and comments are passed over."""
    useless, at_top = 0, True
    for number, line in read_lines(path):
        row: dict[str, Any] | str
        try:
            row, useless, at_top = parse_object(line), 0, False
        except ValueError as error:
            row, useless = str(error), useless + 1
            if useless > MAX_USELESS_LINES:
                raise CorpusError(f"{path}, line {number}: it {row}, like the {useless - 1} lines above it.") from None
            if (at_top and number <= MAX_TITLE_LINES and is_title(line)) or line.lstrip().startswith(("#", "//")):
                continue
        yield f"{path}, line {number}", row


def check_nesting(value: Any) -> None:
    level = [value]
    for _ in range(MAX_NESTING):
        level = [each for item in level for each in (item.values() if isinstance(item, dict) else item)]
        if not (level := [item for item in level if isinstance(item, dict | list | tuple)]):
            return
    raise ValueError(f"is nested deeper than the limit of {MAX_NESTING} levels")


def parse_object(line: str) -> dict[str, Any]:
    """Raises a ValueError whose message continues "the entry ..."."""
    try:
        row = _JSON.decode(line)
    except RecursionError:
        raise ValueError(f"is not a JSON object within the limit of {MAX_NESTING} levels of nesting") from None
    except ValueError as error:
        raise ValueError(
            f"is not a JSON object on one line ({getattr(error, 'msg', error)}: {line.strip()[:60]!r})"
        ) from None
    if not isinstance(row, dict):
        raise ValueError(f"is not a JSON object on one line ({line.strip()[:60]!r})")
    if len(line) > 2 * MAX_NESTING and line.count("[") + line.count("{") > MAX_NESTING:
        check_nesting(row)
    return row


def parse_seconds(name: str, value: Any) -> float | None:
    """A time as a number or as text, with a decimal point or comma."""
    if value is None or value == "":
        return None
    try:
        seconds = float(str(value).replace(",", "."))
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < 1e9:
        raise ValueError(f"has the {name} {value!r}, which is not a number of seconds")
    return seconds


def claimed_seconds(value: Any) -> float | None:
    """A duration that is only compared with the audio's own, so a useless one does no harm."""
    try:
        return parse_seconds("duration", value)
    except ValueError:
        return None


def parse_text(value: Any) -> str | None:
    if isinstance(value, list | dict):
        raise ValueError(f"has a {type(value).__name__} where its text should be")
    return None if value is None else str(value)


def parse_channel(value: Any) -> int:
    """-1 if there is none."""
    if value is None or value == "":
        return -1
    if not (str(value).isdecimal() and len(str(value)) < 4):
        raise ValueError(f"has the channel {value!r}, which is not a number from 0")
    return int(value)


def decode_text(data: bytes, name: str = "text") -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise ValueError(f'has a "{name}" that is not UTF-8') from None
