"""NIST's RTTM: who speaks when. Channels count from 1, and the second time is a duration.

    SPEAKER recording 1 0.31 4.92 <NA> <NA> alice <NA> <NA>

Rows of the other types, such as words and facts about a speaker, are passed over.
"""

from collections.abc import Iterator
from pathlib import Path

from .event import Event, channel_from_one, data_lines, parsed_rows, seconds

_OTHER_TYPES = {
    *("SPKR-INFO", "SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "NON-LEX", "NON-SPEECH", "FILLER", "EDIT"),
    *("IP", "SU", "CB", "A/P"),
}


def _row(line: str) -> Iterator[Event]:
    kind, *cells = line.split()
    if kind.upper() in _OTHER_TYPES:
        yield from (Event(recording) for recording in cells[:1])
        return
    if kind.upper() != "SPEAKER" or not 7 <= len(cells) <= 9:
        raise ValueError("is not `SPEAKER recording channel start duration <NA> <NA> speaker <NA> <NA>`")
    if cells[6] == "<NA>":
        raise ValueError("names no speaker")
    start = seconds("start", cells[2])
    yield Event(cells[0], start, round(start + seconds("duration", cells[3]), 9), cells[6], channel_from_one(cells[1]))


def read(path: Path) -> list[Event]:
    return parsed_rows(path, data_lines(path), _row)
