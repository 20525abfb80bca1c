"""The limits on what a corpus's files may cost to parse."""

import threading
from pathlib import Path
from typing import Any

from ...errors import CorpusError

MAX_LINE_CHARACTERS = 1 << 24
MAX_DOCUMENT_CHARACTERS = 1 << 30  # of a file that is parsed as a whole
MAX_NESTING = 100
MAX_FOLDER_DEPTH = 100
MAX_TITLE_LINES = 30
MAX_USELESS_LINES = 100_000  # in a row
# What is unpacked as a whole may grow to this many bytes, plus so many times its stored size.
FREE_INFLATED_BYTES, MAX_INFLATION = 1 << 27, 100
MAX_LINES_INFLATION = 400  # for what is read line by line
# For all that ends in `ast.parse`. In some versions of Python 3.11 and 3.12 that fails if two threads are in it.
AST_LOCK = threading.RLock()


def check_inflated_size(path: Path, size: int, stored_size: int, inflation: int = MAX_INFLATION) -> None:
    limit = FREE_INFLATED_BYTES + inflation * stored_size
    if size > limit:
        raise CorpusError(
            f"{path}: it inflates to over the limit of {limit} bytes for {stored_size} stored. "
            "If it is sound, store it without compression."
        )


def check_nesting(value: Any) -> None:
    level = [value]
    for _ in range(MAX_NESTING):
        level = [each for item in level for each in (item.values() if isinstance(item, dict) else item)]
        if not (level := [item for item in level if isinstance(item, dict | list | tuple)]):
            return
    raise ValueError(f"is nested deeper than the limit of {MAX_NESTING} levels")
