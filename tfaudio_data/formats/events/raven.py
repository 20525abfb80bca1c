"""Raven's selection tables. Channels count from 1, and a selection has a row for each view that shows it.

    Selection  View  Channel  Begin Time (s)  End Time (s)  Low Freq (Hz)  High Freq (Hz)  Annotation

Over a sequence of files the times run on, and `Begin File` with `File Offset (s)` gives the place in one of them.
Annotations are columns that the user names; measurements have a unit in brackets.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from ...errors import CorpusError
from ...index.names import name_key
from ..parsing.delimited import Header, find_header
from ..parsing.fields import plain_name
from .event import Event, channel_from_one, seconds, times
from .tables import Row, first_of, table_events

_LABELS = ("annotation", "label", "species", "class", "species_code", "common_name", "call_type", "sound_type", "tags")
_OWN = re.compile(r"selection|view|channel|(begin|end)_(file|path|date|hour|clock_time|date_time)|confidence|score|")


def header_of(path: Path) -> Header | None:
    return find_header(path, lambda names, _: set(map(plain_name, names)) >= {"begin_time_s", "end_time_s"})


def _label_column(path: Path, header: Header) -> str:
    if known := first_of(_LABELS, header):
        return known
    others = [name for name in header.names if not name.endswith(")") and not _OWN.fullmatch(plain_name(name))]
    if len(others) > 1:
        raise CorpusError(f'{path}: any of {", ".join(others)} may be the label. Name that column "Annotation".')
    return plain_name(others[0]) if others else "annotation"


def _file(cells: Row, side: str) -> str:
    """Its folder is that of the annotator's machine."""
    return name_key(cells.get(f"{side}_file") or cells.get(f"{side}_path", "")).rpartition("/")[2]


def read(path: Path, header: Header) -> list[Event]:
    label, seen = _label_column(path, header), set()
    origins: dict[str, float] = {}  # where each file begins in the sequence
    running_on: list[tuple[str, float, Event]] = []

    def row(cells: Row) -> Iterator[Event]:
        start, end = times(cells["begin_time_s"], cells["end_time_s"])
        file, channel = _file(cells, "begin"), channel_from_one(cells.get("channel", ""))
        origin = start - seconds("file offset", cells["file_offset_s"]) if file and "file_offset_s" in cells else 0.0
        origins[file] = origin
        if len(origins) > 1 and "file_offset_s" not in cells:
            raise ValueError('is in a second file, and the table lacks "File Offset (s)"')
        event = Event(file, round(start - origin, 9), round(end - origin, 9), cells.get(label, ""), channel)
        if (key := (cells.get("selection"), event)) not in seen:
            seen.add(key)
            yield event
            if _file(cells, "end") not in ("", file) and file:
                running_on.append((_file(cells, "end"), end, event))

    events = table_events(path, header, row)
    for file, end, event in running_on:
        if file not in origins:
            raise CorpusError(
                f"{path}: a selection runs from {event.recording} into {file}, and no row tells where that begins. "
                "Split it in two."
            )
        events.append(event._replace(recording=file, start=0.0, end=round(end - origins[file], 9)))
    return events
