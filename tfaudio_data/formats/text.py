"""The text files of corpora: UTF-8, perhaps gzipped."""

import gzip
import json
import math
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from ..errors import CorpusError

MAX_LINE_CHARACTERS = 1 << 24
UNREADABLE = (OSError, EOFError, zlib.error)
_JSON = json.JSONDecoder(strict=False)  # tabs are often typed into texts as they are


def open_text(path: Path) -> IO[str]:
    return (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig")


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    try:
        with open_text(path) as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), 1):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise CorpusError(f"{path}, line {number}: it is over the limit of {len(line)} characters.")
                if line.strip():
                    yield number, line
    except UnicodeDecodeError as error:
        raise CorpusError(f"{path}: it is not UTF-8 text ({error.reason}). Save it as UTF-8.") from None
    except UNREADABLE as error:
        raise CorpusError(f"{path}: it cannot be read ({error}). Copy the file again.") from None


def parse_object(line: str) -> dict[str, Any]:
    """Raises a ValueError whose message continues "the entry ..."."""
    try:
        row = _JSON.decode(line)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"is not a JSON object on one line ({getattr(error, 'msg', error)}: {line.strip()[:60]!r})"
        ) from None
    if not isinstance(row, dict):
        raise ValueError(f"is not a JSON object on one line ({line.strip()[:60]!r})")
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
