"""Files of timed events, to the rows of an index."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..cache.mirror import with_urls
from ..cache.store import stamp
from ..errors import CorpusError
from ..formats.events import Events, event_files, read_events
from ..index.array_files import Arrays
from ..index.derived import as_array, as_value, derived
from ..index.editing import with_arrays
from ..index.events import Event, Timelines
from ..index.index import Index
from ..index.names import name_key
from . import remote, remote_scan
from .paths import Paths, paths_of, patterns_of
from .spans import TOLERANCE_SECONDS


def _stem(name: str) -> str:
    return name_key(name).rpartition("/")[2].partition(".")[0]


class _Recording(NamedTuple):
    path: str  # empty for a member of an archive
    name: str | None
    channel: int
    speed: float

    def events(self, events: Events, seconds: float) -> list[Event] | None:
        """As it is played. Those that name its file are in the file's own time."""
        if self.speed != 1 and (found := events.of("", self.path, None, self.channel, (0, seconds))):
            return [(start / self.speed, end / self.speed, label) for start, end, label in found]
        return events.of("", self.path, self.name, self.channel, (0, seconds))


def _recordings(index: Index) -> list[_Recording]:
    rows, stored_rates = np.arange(len(index)), index["stored_rate"]
    is_loose = (index["file_size"][index.shards(rows)] < 0).tolist()
    paths = [path * loose for path, loose in zip(index.paths(rows), is_loose, strict=True)]
    speeds = np.where(stored_rates, index["sample_rate"] / stored_rates.clip(1), 1)
    return list(map(_Recording, paths, index.spellings("recording"), index["channel"].tolist(), speeds.tolist()))


class _Matches:
    """`numbers` has each row's position in `timelines`, or -1. The spans of a recording share theirs."""

    def __init__(self, index: Index, events: Events) -> None:
        recordings, (starts, ends) = _recordings(index), index.recording_seconds()
        reaches = {recordings[row]: float(ends[row]) for row in np.argsort(ends).tolist()}
        shared = {recording: recording.events(events, end) for recording, end in reaches.items()}
        self.timelines: list[list[Event]] = [found for found in shared.values() if found is not None]
        number_of = {key: number for number, key in enumerate(key for key in shared if shared[key] is not None)}
        self.numbers = np.array([number_of.get(key, -1) for key in recordings])
        stems = {_stem(name) for key in number_of for name in (key.path, key.name) if name}
        rest = np.flatnonzero(self.numbers < 0)
        for row, name in zip(rest.tolist(), index.strings("id", rest), strict=True):
            if (found := events.of(name, "", None, recordings[row].channel, (starts[row], ends[row]))) is not None:
                self.numbers[row] = len(self.timelines)
                self.timelines.append(found)
                stems.add(_stem(name))
        # A file that lists many recordings cannot name one in which nothing happens. A file of its own could.
        self.are_by_recording = all(
            {stem := _stem(file.name), stem.rpartition("_")[0]} & stems for file in events.files
        )


def _remarks(index: Index, events: Events, matches: _Matches, place: str) -> list[str]:
    remarks, unnamed = [], matches.numbers < 0
    if unused := events.unused():
        remarks.append(f'{place}: {len(unused)} of its recordings, such as "{unused[0]}", have no audio.')
    if unnamed.any():
        result = "is not annotated" if matches.are_by_recording else "is taken to have none"
        first = index.problem(int(unnamed.argmax()), f"is in no file of events, and {result}")
        remarks.append(f"{first} So it is with {unnamed.sum()} in all.")
    last = np.array([found[-1][0] if found else 0 for found in matches.timelines])[matches.numbers]
    if (late := ~unnamed & (index["start"] < 0) & (last > index.recording_seconds()[1] + TOLERANCE_SECONDS)).any():
        first = index.problem(row := int(late.argmax()), f"has ended before its event at {last[row]:g} s")
        remarks.append(f"{first} Such events are left out, for {late.sum()} utterance(s) in all.")
    return remarks


def _columns(index: Index, files: Sequence[Path], place: str) -> Arrays:
    with remote_scan.fetched(files):
        events = read_events(files)
    matches = _Matches(index, events)
    if not matches.timelines:
        own = index.strings("id", [0])[0]
        example = f', such as "{os.path.basename(unused[0])}",' if (unused := events.unused()) else ""
        raise CorpusError(
            f'{place}: none of its recordings{example} is one of the audio\'s, such as "{own}". '
            "Events are matched by the names of the audio files, or by id."
        )
    remarks = list(map(with_urls, _remarks(index, events, matches, place)))
    numbers = np.where((matches.numbers < 0) & (not matches.are_by_recording), len(matches.timelines), matches.numbers)
    timelines, names = Timelines.of([*matches.timelines, []])
    places = {label: with_urls(place) for label, place in events.places().items()}
    return timelines.arrays(numbers, *index.recording_seconds()) | {"told": as_array([names, remarks, places])}


def with_events(index: Index, paths: Paths, rebuild: bool) -> Index:
    """In place of any that it has."""
    patterns = patterns_of(paths)
    try:
        with remote.mirror_of(patterns) as places:
            local = [path for pattern in patterns for path in places[pattern]]
            files = list(event_files(paths_of(local)))
            recipe = ["events", [(str(file), stamp(file)) for file in files]]
            build = partial(_columns, index, files, patterns[0])
            arrays = dict(build() if rebuild else derived(index, recipe, build))
    except OSError as error:
        raise CorpusError(f"{error.filename}: it cannot be read: {error.strerror}.") from error
    names, remarks, firsts = as_value(arrays.pop("told"))
    told = {"event_names": names, "event_places": firsts, "edited": ["events"], "notes": index.notes + remarks}
    # What only `pack` can read would be packed without its events.
    return with_arrays(index, arrays, deferred=[], **told)
