"""The types of a table's cells. A column holds numbers or booleans only if all its cells do."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

# What programs write for a value that is not there. The second set may be words, in a column of words.
MISSING = frozenset({"", "NaN", "#N/A", "<NA>", "\\N"})
_MISSING_NUMBER = MISSING | {"NA", "N/A", "n/a", "nan", "None", "null", "NULL"}
_BOOLEANS = {spell(word): word == "True" for word in ("True", "False") for spell in (str, str.lower, str.upper)}
# 007 is a name, and so are 12e45 and what is too long for a spreadsheet.
_WHOLE = r"[-+]?(?:0|[1-9][0-9]{0,14})"
_NUMBERS = {
    mark: re.compile(
        rf"{_WHOLE}|(?:{_WHOLE}|[-+]?){re.escape(mark)}[0-9]+(?:[eE][-+]?[0-9]{{1,2}})?|[-+]?[0-9][eE][-+][0-9]{{1,2}}"
    )
    for mark in ".,"
}
Convert = Callable[[str], Any]


def _number(cell: str) -> int | float:
    if cell.lstrip("-+").isdecimal():
        return int(cell)
    return number if math.isfinite(number := float(cell.replace(",", "."))) else math.nan


def _is_decimal_comma(cell: str) -> bool:
    """1,234 may be a thousand and more."""
    return bool(_NUMBERS[","].fullmatch(cell)) and not re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell)


def converters(rows: Iterable[Sequence[str]], columns: Iterable[int], delimiter: str) -> dict[int, Convert]:
    """For each of `columns` that is not text, what gives a cell's value, or None.

    Decimal commas count only between semicolons, where spreadsheets write them. Elsewhere 3,17 is a list.
    """
    tests: dict[str, Callable[[str], object]] = {"boolean": _BOOLEANS.__contains__, ".": _NUMBERS["."].fullmatch}
    tests |= {",": _NUMBERS[","].fullmatch} if delimiter == ";" else {}
    kinds = {column: list(tests) for column in columns}
    seen: dict[int, set[str]] = {column: set(_MISSING_NUMBER) for column in kinds}
    for cells in rows if kinds else ():
        for column in [column for column in kinds if cells[column] not in seen[column]]:
            if (cell := cells[column].strip()) not in _MISSING_NUMBER:
                kinds[column] = [kind for kind in kinds[column] if tests[kind](cell)]
                if len(seen[column]) < 1000:
                    seen[column].add(cell)
            if not kinds[column]:
                del kinds[column]
        if not kinds:
            break
    found: dict[int, Convert] = {}
    for column, (kind, *_) in kinds.items():
        cells = list(seen[column] - _MISSING_NUMBER)
        if cells and kind == "boolean":
            found[column] = _BOOLEANS.get
        elif cells and (kind == "." or any("," in cell and _is_decimal_comma(cell) for cell in cells)):
            found[column] = lambda cell: None if cell in _MISSING_NUMBER else _number(cell)
    return found
