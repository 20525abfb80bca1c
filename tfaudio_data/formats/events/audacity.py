"""Audacity's labels of one recording: a start, an end and a text on each line, between tabs.

A line that starts with a backslash holds the frequencies of the label above it. DCASE's .ann files are alike.
"""

from collections.abc import Iterator
from pathlib import Path

from .event import Event, data_lines, parsed_rows, times


def _row(line: str) -> Iterator[Event]:
    if not line.lstrip().startswith("\\"):
        start, end, label, *_ = *(line.strip().split("\t") if "\t" in line else line.split(maxsplit=2)), "", ""
        yield Event("", *times(start, end), label.strip())


def read(path: Path) -> list[Event]:
    return parsed_rows(path, data_lines(path), _row)
