"""DCASE's tables, and others that name a start, an end and a label.

    filename  onset  offset  event_label    a row with nothing but the name is a recording without events
    filename  event_labels                  tags of the whole recording, between commas or semicolons

Without a column of names, the file is about the recording of its own name. The older tables have no header, and may
have the scene after the name, and a source or an identifier at the end. Their tags each end in a semicolon.
"""

import math
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ...errors import CorpusError
from ..parsing.delimited import Header, find_header, unquoted
from ..parsing.fields import NAMES, find_roles, plain_name
from ..parsing.limits import MAX_TITLE_LINES
from ..parsing.names import names_audio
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
        has_tags = not plain.isdisjoint((*_TAGS, "event_label")) and not plain.isdisjoint(_RECORDINGS)
        return 2 * has_times + has_tags

    return find_header(path, score)


def read(path: Path, header: Header) -> list[Event]:
    roles = find_roles(map(plain_name, header.names), None)
    recording, label = first_of(_RECORDINGS, header), first_of(_LABELS, header)
    place = f"{path}, line {header.line_number}"
    if label is None:
        raise CorpusError(f'{place}: no column of {", ".join(header.names)} is known as a label. Name it "label".')
    start, end, duration = (roles.get(role, "") for role in ("start", "end", "duration"))
    if bool(start) != bool(end or duration) and (start or end):
        raise CorpusError(f'{place}: it has a column "{start or end}", but not both a start and an end. Add the other.')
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
        labels = re.split("[,;]", cells[label]) if label in _TAGS else [cells[label]]
        yield from (Event(name, first, last, each.strip(), channel) for each in labels if each.strip())

    return table_events(path, header, row)


def _cells(line: str) -> list[str]:
    """Between tabs, or between what follows the name of the audio."""
    delimiter = "\t" if "\t" in line else match[1] if (match := re.search(r'\.\w{2,4}"?([,;])', line)) else "\t"
    cells = [cell.strip() for cell in unquoted(line.strip(), delimiter) or line.split(delimiter)]
    while len(cells) > 1 and not cells[-1]:
        cells.pop()
    return cells


def _starts_with_audio(line: str) -> bool:
    return names_audio(_cells(line)[0])


def lacks_header(path: Path) -> bool:
    """A name alone may also be the title of other labels."""
    return any(
        (len(cells := _cells(line)) > 1 and names_audio(cells[0]))
        or (len(cells) >= 4 and "\t" in line and not NUMBER.fullmatch(cells[0]) and number == 0)
        for number, (_, line) in enumerate(islice(data_lines(path, _starts_with_audio), MAX_TITLE_LINES))
    )


def _bare_row(line: str) -> Iterator[Event]:
    name, *cells = _cells(line)
    yield Event(name)
    if tags := next((cell for cell in cells[:2] if cell.endswith(";")), None):
        start, end, label = 0.0, math.inf, tags
    elif not cells:
        return
    else:
        cells = cells[1:] if len(cells) != 3 and not NUMBER.fullmatch(cells[0]) else cells
        if len(cells) < 3 or not cells[2]:
            raise ValueError("is not a name, a start, an end and a label")
        (start, end), label = times(*cells[:2]), cells[2]
    labels = label.split(";")[:-1] if label.endswith(";") else [label]
    yield from (Event(name, start, end, each.strip()) for each in labels if each.strip())


def read_without_header(path: Path) -> list[Event]:
    return parsed_rows(path, data_lines(path, _starts_with_audio), _bare_row)
