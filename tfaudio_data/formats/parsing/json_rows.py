"""Files with a JSON object on each line."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...errors import CorpusError
from .limits import (
    MAX_NESTING,
    MAX_TITLE_LINES,
    MAX_USELESS_LINES,
    check_nesting,
)
from .lines import read_lines

_JSON = json.JSONDecoder(strict=False)  # tabs are often typed into texts as they are


def is_title(line: str) -> bool:
    """Whether a line above a file's first JSON object is a heading or a comment, and not the rest of one."""
    return line.lstrip().startswith(("#", "//")) or not re.search(r'[{}]|^\s*\[\s*(["\[]|$)|"\s*:', line)


def json_lines(path: Path) -> Iterator[tuple[str, dict[str, Any] | str]]:
    """The place of each row, and its object or why it is none. Titles and comments are passed over."""
    useless, at_top, name = 0, True, str(path)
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
        yield f"{name}, line {number}", row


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
