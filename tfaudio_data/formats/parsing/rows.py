"""Rows with named values, from a manifest or a table, to entries."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from tqdm import tqdm

from ...audio.limits import AudioError
from ...audio.stored import read_stored
from .fields import check_columns, find_roles, time_unit
from .limits import MAX_LINE_CHARACTERS
from .source import Entry, Source, short_names
from .values import claimed_seconds, decode_text, parse_channel, parse_seconds, parse_text

# NeMo defines these; in its manifests every other key is a field.
_NEMO_AUDIO = ("audio_filepath", "audio_filename")
_NEMO_ROLES = {"id": "id", "start": "offset", "duration": "duration", "channel": "channel"}


def _sample_number(name: str, value: Any) -> int:
    try:
        number = float(str(value or 0).replace(",", "."))
    except ValueError:
        number = -1.0
    if not (number >= 0 and number.is_integer()):
        raise ValueError(f"has the {name} {value!r}, which is not a number of samples")
    return int(number)


class RowReader:
    """`stop_unit` is that of a column named just "stop": samples, as in SpeechBrain, or "s"."""

    def __init__(
        self,
        source: Source,
        locate: Callable[[str], tuple[str, bool]],
        *,
        needs_audio: bool = True,
        stop_unit: str = "samples",
        is_nemo: bool = False,
    ) -> None:
        self._columns, self._locate, self._is_nemo = source.options.columns, locate, is_nemo
        self._needs_audio, self._stop_unit = needs_audio and not source.options.is_parallel, stop_unit
        self._roles: dict[tuple[str, ...], tuple[dict[str, str], dict[str, str]]] = {}

    def roles(self, names: tuple[str, ...]) -> tuple[dict[str, str], dict[str, str]]:
        """The name that has each role, and the unit of each time."""
        if names not in self._roles:
            roles = find_roles(names, self._columns)
            if roles.get("audio") in _NEMO_AUDIO and self._is_nemo:
                own = {role: name for role, name in _NEMO_ROLES.items() if name in names}
                kept = {"audio", "text", "speaker", *(self._columns or ())}
                roles = own | {role: name for role, name in roles.items() if role in kept}
            units = {role: time_unit(roles.get(role, "")) for role in ("start", "end", "duration")}
            if roles.get("end") == "stop" and not units["start"]:
                units["start"] = units["end"] = self._stop_unit
            if len(self._roles) > 1000:
                self._roles.clear()
            self._roles[names] = roles, units
        return self._roles[names]

    def __call__(self, original: Mapping[str, Any], place: str) -> Entry:
        row = {key.strip().lower(): value for key, value in original.items()}
        roles, units = self.roles(tuple(row))
        name = row.pop(roles.get("id", ""), None)
        entry = Entry("" if name is None else str(name), "", place=place)
        try:
            if len(row) + ("id" in roles) < len(original):
                raise ValueError("has keys that differ only in letter case or spaces")
            if self._columns and self._columns.get("audio"):
                check_columns(list(original), {"audio": self._columns["audio"]})
            return self._entry(entry, row, roles, units, original)
        except ValueError as error:
            return entry._replace(problem=str(error))

    def _entry(
        self, entry: Entry, row: dict[str, Any], roles: dict[str, str], units: dict[str, str], keys: Iterable[str]
    ) -> Entry:
        text_key = roles.get("text", "")
        text = parse_text(row.pop(text_key) if text_key == "text" else row.get(text_key))
        if roles.get("speaker", "speaker") != "speaker":
            row["speaker"] = row[roles["speaker"]]
        if not self._needs_audio and entry.id:
            return entry._replace(text=text, fields=row)
        written = row.pop(roles.get("audio", ""), None)
        start, end, duration, channel = (
            row.pop(roles.get(r, ""), None) for r in ("start", "end", "duration", "channel")
        )
        if isinstance(written, dict):  # SpeechBrain's span, or Hugging Face's audio
            if "start" in written or "stop" in written:
                start, end = written.get("start"), written.get("stop")
                units = units | dict.fromkeys(("start", "end"), "samples")
            written = written.get("file") or written.get("path")
        if not isinstance(written, str) or not written:
            if "audio" in roles:
                raise ValueError(f'has no path in its "{roles["audio"]}"')
            raise ValueError(f'has no "audio_filepath" (its keys are {", ".join(keys) or "none"})')
        has_start = start not in (None, "")
        has_end = end not in (None, "") or (has_start and duration not in (None, ""))
        if "start" in roles and "end" in roles and has_start != has_end:
            raise ValueError(f'has only one of "{roles["start"]}" and "{roles["end"]}"')
        path, from_cwd = self._locate(written)
        if text is None and isinstance(row.get("text_filepath"), str):
            text = self._read_text(row.pop("text_filepath"))
        return Entry(
            *(entry.id, path, text, row),
            channel=parse_channel(channel),
            from_cwd=from_cwd,
            place=entry.place,
            **_times(start, end, duration, units, roles.get("start", "start")),
        )

    def _read_text(self, written: str) -> str:
        try:
            data = read_stored(self._locate(written)[0])
        except AudioError as error:
            raise ValueError(f"has a text file {written} that {error}") from None
        if len(data) > MAX_LINE_CHARACTERS:
            raise ValueError(f"has a text file over the limit of {MAX_LINE_CHARACTERS} bytes")
        return " ".join(decode_text(bytes(data)).removeprefix("\ufeff").splitlines())


def _times(start: Any, end: Any, duration: Any, units: Mapping[str, str], start_name: str) -> dict[str, Any]:
    """The members of an Entry that say which part of the audio it is."""

    def seconds(role: str, name: str, value: Any) -> float | None:
        parsed = parse_seconds(name, value)
        return parsed / 1000 if parsed and units[role] == "ms" else parsed

    claimed = None if units["duration"] == "samples" else claimed_seconds(duration)
    claimed = claimed / 1000 if claimed and units["duration"] == "ms" else claimed
    if start in (None, "") and end in (None, ""):
        return {"seconds": claimed}
    if "samples" in (units["start"], units["end"]):
        first, stop = _sample_number(start_name, start), _sample_number("stop", end)
        if end in (None, ""):
            if duration not in (None, "") and units["duration"] != "samples":
                raise ValueError("has its start in samples, but its duration in seconds")
            stop = first + _sample_number("duration", duration)
        if stop < first:
            raise ValueError(f"has a span that ends at sample {stop}, before its start at {first}")
        return {"sample_span": (first, stop - first), "seconds": claimed}
    start_seconds = seconds("start", start_name, start) or 0.0
    if end in (None, "", -1, "-1"):
        return {"start_seconds": start_seconds, "seconds": seconds("duration", "duration", duration)}
    length = (seconds("end", "end", end) or 0) - start_seconds
    if length < 0:
        raise ValueError(f"has a span that ends at {end}, before its start at {start}")
    return {"start_seconds": start_seconds, "seconds": length}


def with_ids(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Names those without an id after their files. As that depends on all of them, it waits from the first on."""
    entries = iter(entries)
    for entry in entries:
        if entry.path and not entry.id:
            rest = [entry, *tqdm(entries, "Reading", unit=" rows", delay=1, mininterval=0.5, leave=False)]
            break
        yield entry
    else:
        return
    unnamed = [row for row, entry in enumerate(rest) if entry.path and not entry.id]
    names = short_names([os.path.normpath(rest[row].path) for row in unnamed])
    counts = Counter(names)
    for row, name in zip(unnamed, names, strict=True):
        entry = rest[row]
        if counts[name] > 1:  # rows that share a file
            start = entry.sample_span[0] if entry.sample_span else entry.start_seconds
            name += "" if start is None else f"@{start}"
            name += "" if entry.channel < 0 else f"#{entry.channel}"
        rest[row] = entry._replace(id=name)
    rest.reverse()
    while rest:
        yield rest.pop()
