"""DCASE's tables, and others that name a start, an end and a label.

    filename  onset  offset  event_label    a row with nothing but the name is a recording without events
    filename  event_labels                  tags of the whole recording, between commas

Without a column of names, the file is about the recording of its own name. The older tables have no header, and may
have the scene between the name and the times.
"""

import math
from collections.abc import Iterator
from pathlib import Path

from ...errors import CorpusError
from ..parsing.delimited import Header, find_header
from ..parsing.fields import NAMES, find_roles, plain_name
from ..parsing.times import unit_in
from ..parsing.values import parse_channel
from .event import NUMBER, Event, data_lines, parsed_rows, seconds, times
from .tables import Row, first_of, table_events

_RECORDINGS = (*NAMES["audio"], "audiofilename", "fname", "recording", "recording_id", "file_id", *NAMES["id"])
_TAGS = ("event_labels", "labels", "tags")
_LABELS = ("event_label", "label", "event", "class", "category", "annotation", "species", *NAMES["speaker"], *_TAGS)


def header_of(path: Path) -> Header | None:
    def score(names: list[str], _: list[str]) -> int:
        plain, roles = set(map(plain_name, names)), find_roles(names, None)
        has_times = "start" in roles and ("end" in roles or "duration" in roles)
        has_tags = not plain.isdisjoint(_TAGS) and not plain.isdisjoint(_RECORDINGS)
        return 2 * has_times + has_tags

    return find_header(path, score)


def read(path: Path, header: Header) -> list[Event]:
    roles = find_roles(map(plain_name, header.names), None)
    recording, label = first_of(_RECORDINGS, header), first_of(_LABELS, header)
    place = f"{path}, line {header.line_number}"
    if label is None:
        raise CorpusError(f'{place}: no column of {", ".join(header.names)} is known as a label. Name it "label".')
    start, end, duration = (roles.get(role, "") for role in ("start", "end", "duration"))
    if "samples" in map(unit_in, (start, end or duration)):
        raise CorpusError(f"{place}: its times count samples. Give them in seconds.")
    start_scale, end_scale = (1000 if unit_in(name) == "ms" else 1 for name in (start, end or duration))

    def row(cells: Row) -> Iterator[Event]:
        name = cells[recording] if recording else ""
        if recording and not name:
            raise ValueError(f'has no "{recording}"')
        yield Event(name)
        first, last = 0.0, math.inf
        if start:
            if not (cells[start] or cells[end or duration] or cells[label]):
                return
            first = seconds("start", cells[start]) / start_scale
            last = seconds("end" if end else "duration", cells[end or duration]) / end_scale + (0 if end else first)
            first, last = times(str(first), str(round(last, 9)))
            if not cells[label]:
                raise ValueError(f'has no "{label}"')
        channel = parse_channel(cells.get("channel"))
        labels = cells[label].split(",") if label in _TAGS else [cells[label]]
        yield from (Event(name, first, last, each.strip(), channel) for each in labels if each.strip())

    return table_events(path, header, row)


def _bare_row(line: str) -> Iterator[Event]:
    name, *cells = (cell.strip() for cell in line.strip().split("\t"))
    cells = cells[1:] if len(cells) != 3 and cells and not NUMBER.fullmatch(cells[0]) else cells
    if not cells:
        yield Event(name)
    elif len(cells) < 3 or not cells[2]:
        raise ValueError("is not a name, a start, an end and a label, between tabs")
    else:
        yield Event(name, *times(*cells[:2]), cells[2])


def read_without_header(path: Path) -> list[Event]:
    return parsed_rows(path, data_lines(path), _bare_row)
