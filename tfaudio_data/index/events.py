"""Timed events in the index.

A row's string `events` is a run of EVENT records, sorted, in seconds from the utterance's start and clipped to it. A
label is stored as the hash of its name, so that indexes can be cut and joined without numbering the labels anew.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import xxhash

from .array_files import Arrays
from .columns import encode, pack_strings

EVENT = np.dtype([("start", "<f8"), ("end", "<f8"), ("label", "<u8")])
Event = tuple[float, float, str]
DECIMALS = 9  # of times that were moved, so that 1.3 - 1.0 is 0.3


def _hashes(names: Iterable[str]) -> np.ndarray:
    return np.array([xxhash.xxh3_64_intdigest(encode(name)) for name in names], np.uint64)


class Events(NamedTuple):
    """Those of all rows. Row r has the ones from `borders[r]` up to `borders[r + 1]`, by their start."""

    borders: np.ndarray
    starts: np.ndarray  # float64 seconds from the utterance's start
    ends: np.ndarray
    labels: np.ndarray  # positions in `names`
    names: list[str]  # those that occur, sorted

    @staticmethod
    def of(stored: np.ndarray, stored_ends: np.ndarray, known: Sequence[str]) -> "Events":
        records = np.ascontiguousarray(stored).view(EVENT)
        hashes, labels = np.unique(records["label"], return_inverse=True)
        name_of = dict(zip(_hashes(known).tolist(), known, strict=True))
        names, numbers = np.unique(np.array([name_of[each] for each in hashes.tolist()], object), return_inverse=True)
        borders = np.append(0, stored_ends // EVENT.itemsize)
        starts, ends = records["start"].copy(), records["end"].copy()
        return Events(borders, starts, ends, numbers[labels].astype(np.int32), names.tolist())


def event_lister(names: Sequence[str]) -> Callable[[bytes], list[Event]]:
    """Gives the function from a row's string to its events."""
    name_of = dict(zip(_hashes(names).tolist(), names, strict=True))
    return lambda row: [(start, end, name_of[label]) for start, end, label in np.frombuffer(row, EVENT).tolist()]


def checked(events: Iterable[Any]) -> list[Event]:
    """Raises a ValueError whose message continues 'utterance "x" ...'."""
    found = []
    for event in events:
        try:
            start, end, label = event
            found.append((start := float(start), end := float(end), str(label)))
        except (TypeError, ValueError):
            raise ValueError(f"has the event {event!r}, which is not a start, an end and a label") from None
        if not start <= end or label is None:
            raise ValueError(
                f"has the event {event!r}, which {'has no label' if start <= end else 'ends before it starts'}"
            )
    return found


class Timelines:
    """The events of several recordings, of which any spans can be taken at once."""

    def __init__(self, records: np.ndarray, counts: np.ndarray) -> None:
        """`counts` says how many of the `records` each recording has."""
        self._records, self._borders = records, np.append(0, np.cumsum(counts))

    @staticmethod
    def of(recordings: Sequence[Sequence[Event]]) -> tuple["Timelines", list[str]]:
        """And the names of the labels."""
        events = [event for each in recordings for event in sorted(each)]
        names = sorted({label for *_, label in events})
        hash_of = dict(zip(names, _hashes(names).tolist(), strict=True))
        records = np.array([(start, end, hash_of[label]) for start, end, label in events], EVENT)
        return Timelines(records, np.array([*map(len, recordings)], np.int64)), names

    def _pairs(self, recordings: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Spans and events that may overlap. The cost is that of the result, unless one span holds many others."""
        owners = np.repeat(np.arange(len(self._borders) - 1), np.diff(self._borders))
        # Complex numbers sort by their real part first.
        order = np.argsort(recordings + 1j * starts, kind="stable")
        begins = recordings[order] + 1j * starts[order]
        reaches = np.maximum.accumulate(recordings[order] + 1j * ends[order])
        low = np.searchsorted(reaches, owners + 1j * self._records["start"])
        counts = (np.searchsorted(begins, owners + 1j * self._records["end"].clip(max=1e18), "right") - low).clip(0)
        events = np.repeat(np.arange(len(counts)), counts)
        spans = order[np.arange(len(events)) - np.repeat(np.cumsum(counts) - counts - low, counts)]
        by_span = np.argsort(spans, kind="stable")
        return spans[by_span], events[by_span]

    def arrays(self, recordings: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Arrays:
        """The index's columns for rows that are these spans, in seconds. A recording of -1 is not known."""
        sizes, records = np.broadcast_to(np.int32(0), len(recordings)), self._records
        if len(records):
            spans, events = self._pairs(recordings, starts, ends)
            records, seconds = records[events], (ends - starts)[spans].round(DECIMALS)
            first, last = ((records[name] - starts[spans]).round(DECIMALS) for name in ("start", "end"))
            # An event without a length belongs to the span that it lies in or begins.
            inside = (first < seconds) & ((last > 0) | (first >= 0))
            records["start"], records["end"] = first.clip(0), np.minimum(last, seconds)
            records = records[inside]
            sizes = (np.bincount(spans[inside], minlength=len(recordings)) * EVENT.itemsize).astype(np.int32)
        return {"events": records.view(np.uint8), "events_sizes": sizes, "has_events": recordings >= 0}


def event_arrays(rows: Sequence[Sequence[Event] | None], starts: Any, ends: Any) -> tuple[Arrays, list[str]]:
    """The columns and the names of the labels, for rows that each have the events of their own recording."""
    are_known = [events is not None for events in rows]
    if not any(are_known):
        return pack_strings("events", [b""] * len(rows)) | {"has_events": np.array(are_known, bool)}, []
    timelines, names = Timelines.of([events for events in rows if events is not None])
    recordings = np.where(are_known, np.cumsum(are_known, dtype=np.int64) - 1, -1)
    return timelines.arrays(recordings, np.asarray(starts, float), np.asarray(ends, float)), names
