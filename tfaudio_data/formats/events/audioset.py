"""AudioSet's tables. Each is about clips of YouTube's videos, and labels are the ontology's ids.

# YTID, start_seconds, end_seconds, positive_labels         where the clip lies in the video, and its tags
segment_id  start_time_seconds  end_time_seconds  label     times in the clip YTID_STARTMILLISECONDS
"""

import re
from collections.abc import Iterator
from pathlib import Path

from ..parsing.delimited import Header, find_header
from ..parsing.fields import plain_name
from .event import Event, times
from .tables import Row, table_events

CLIP_SECONDS = 10
_TAGGED = {"ytid", "start_seconds", "end_seconds", "positive_labels"}
_TIMED = {"segment_id", "start_time_seconds", "end_time_seconds", "label"}


def header_of(path: Path) -> Header | None:
    return find_header(path, lambda names, _: any(set(map(plain_name, names)) >= each for each in (_TAGGED, _TIMED)))


def _row(cells: Row) -> Iterator[Event]:
    if "ytid" in cells:
        start, end = times(cells["start_seconds"], cells["end_seconds"])
        if not cells["ytid"] or not cells["positive_labels"]:
            raise ValueError("lacks its YTID or its labels")
        for label in cells["positive_labels"].split(","):
            yield Event(cells["ytid"], 0.0, round(end - start, 9), label.strip(), clip_start=start)
        return
    if not cells["segment_id"] or not cells["label"]:
        raise ValueError("lacks its segment_id or its label")
    heard = None if cells.get("present") == "NOT_PRESENT" else cells["label"]
    event = Event(cells["segment_id"], *times(cells["start_time_seconds"], cells["end_time_seconds"]), heard)
    match = re.fullmatch(r"(.+)_(0|[1-9]\d{0,8}000)", event.recording)
    yield event._replace(recording=match[1], clip_start=int(match[2]) / 1000) if match else event


def read(path: Path, header: Header) -> list[Event]:
    return table_events(path, header, _row)


def videos_of(stem: str) -> Iterator[tuple[str, float | None]]:
    """What a downloaded file's name may stand for: a video, and its clip's start in seconds or milliseconds.

    >>> ("ab_c", 30.0) in videos_of("Yab_c_30.000_40.000")
    True
    """
    for name in dict.fromkeys((stem, stem.removeprefix("Y"))):
        yield name, None
        for pattern in (r"(.+)_(\d+(?:\.\d+)?)", r"(.+)_(\d+(?:\.\d+)?)[_-]\d+(?:\.\d+)?"):
            if match := re.fullmatch(pattern, name):
                yield match[1], float(match[2])
