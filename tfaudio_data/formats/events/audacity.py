"""Audacity's labels of one recording: a start, an end and a text on each line, between tabs.

A label without an end is a point. A line that starts with a backslash holds the frequencies of the label above it.
DCASE's .ann files are alike.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from ..parsing.delimited import unquoted
from .event import Event, data_lines, parsed_rows, times


def cells_of(line: str) -> list[str]:
    """Also as spreadsheets save them, or as typed."""
    line = line.rstrip()
    saved = re.match(r'"?[\d.,]+"?(;)|"?[\d.]+"?(,) ?"?[\d.]+"?(?:,|$)', line)
    delimiter = "\t" if "\t" in line else saved and (saved[1] or saved[2])
    cells = (unquoted(line, delimiter) or line.split(delimiter)) if delimiter else line.split(maxsplit=2)
    return [cell.strip() for cell in cells]


def _row(line: str) -> Iterator[Event]:
    if not line.lstrip(' "').startswith("\\"):
        start, end, label, *_ = *cells_of(line), "", ""
        if "\t" in line and end and not label and end[0].isalpha():
            end, label = start, end
        yield Event("", *times(start, end), label)


def read(path: Path) -> list[Event]:
    return parsed_rows(path, data_lines(path), _row)
