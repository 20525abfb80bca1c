"""What the readers of events give, and the parts of a row that they share."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from ...errors import CorpusError, listing
from ..parsing.limits import MAX_TITLE_LINES
from ..parsing.lines import read_lines
from ..parsing.values import parse_channel, parse_seconds

T = TypeVar("T")
MAX_BAD_ROWS = 100
NUMBER = re.compile(r'"?[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?"?')


class Event(NamedTuple):
    """One without a label says only that its recording was annotated."""

    recording: str  # as the file names it; empty where the file's own name does
    start: float = 0.0
    end: float = 0.0
    label: str | None = None
    channel: int = -1  # from 0
    clip_start: float | None = None  # where the times count from, in a recording of which a clip was annotated
    line: int = 0


def seconds(name: str, cell: str) -> float:
    if (parsed := parse_seconds(name, cell.strip(' "'))) is None:
        raise ValueError(f"has no {name}")
    return parsed


def times(start: str, end: str) -> tuple[float, float]:
    first, last = seconds("start", start), seconds("end", end)
    if last < first:
        raise ValueError(f"has an event that ends at {last:g}, before its start at {first:g}")
    return first, last


def channel_from_one(cell: str) -> int:
    """0, which some tools write for any channel, names none."""
    cell = cell.strip()
    return -1 if cell in ("", "<NA>", "NA") else parse_channel(cell) - (not cell.isalpha())


def data_lines(path: Path, is_row: Callable[[str], bool] = lambda _: False) -> Iterator[tuple[int, str]]:
    """Without comments, rows of empty cells, and titles above the first row, unless `is_row` takes these for rows."""
    at_top = True
    for number, line in read_lines(path):
        if line.lstrip().startswith(";;") or not line.strip(' \t\n,;"'):
            continue
        if line.lstrip().startswith("#") and not re.match(r"\S+\t\d", line):  # as #DIV/0! is none
            continue
        if at_top and number <= MAX_TITLE_LINES and _is_title(line) and not is_row(line):
            continue
        at_top = False
        yield number, line.rstrip("\n")


def _is_title(line: str) -> bool:
    words = line.split()
    if NUMBER.match(words[0]) or "<NA>" in words or re.search(r"[\t;,]\"?\d|\s\d+[.,]\d+\s", line):
        return False
    return sum(bool(NUMBER.fullmatch(word)) for word in words) < 2


def parsed_rows(path: Path, rows: Iterable[tuple[int, T]], parse: Callable[[T], Iterable[Event]]) -> list[Event]:
    """A row that was left out would make its event count as silence, so a bad one is an error."""
    events: list[Event] = []
    bad = []
    for number, row in rows:
        try:
            events += (Event(*event[:-1], number) for event in parse(row))
        except ValueError as error:
            bad.append(f"{path}, line {number}: the row {error}.")
            if len(bad) == MAX_BAD_ROWS:
                break
    if bad:
        raise CorpusError(f"Events cannot be read. Repair or remove these rows:{listing(bad)}")
    return events
