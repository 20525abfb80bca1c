"""Rows with named values, from a manifest or a table, to entries."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from tqdm import tqdm

from ...audio.limits import AudioError
from ...audio.stored import read_stored
from ...index.columns import WRITTEN
from .fields import check_columns, find_roles, plain_name
from .limits import MAX_LINE_CHARACTERS
from .source import Entry, Options, short_names
from .times import span_of, units_of
from .values import claimed_seconds, decode_text, is_missing, parse_channel, parse_text

# NeMo defines these; in its manifests every other key is a field.
_NEMO_AUDIO = ("audio_filepath", "audio_filename")
_NEMO_ROLES = {"id": "id", "start": "offset", "duration": "duration", "channel": "channel"}
SPAN_ROLES = ("start", "end", "duration", "channel")
Locate = Callable[[str], tuple[str, bool]]


class Layout(NamedTuple):
    """What the keys of a row mean. Besides the roles, it knows "options", "text_file" and "skip"."""

    roles: dict[str, str]
    units: dict[str, str]
    is_nemo: bool
    problem: str


def written_path(value: Any) -> str:
    """Also from SpeechBrain's span, or Hugging Face's audio. Empty if there is none."""
    value = value.get("file") or value.get("path") if isinstance(value, dict) else value
    return value if isinstance(value, str) else ""


def is_skipped(row: Mapping[str, Any], layout: Layout) -> bool:
    return "skip" in layout.roles and bool(skip := row[layout.roles["skip"]]) and not is_missing(skip)


class RowReader:
    """`further` has the keys that hold the paths of audio fields, each with what finds them."""

    def __init__(
        self,
        options: Options,
        locate: Locate,
        *,
        needs_audio: bool = True,
        may_be_nemo: bool = False,
        further: Mapping[str, Locate] | None = None,
    ) -> None:
        self._options, self._locate, self._may_be_nemo, self.further = options, locate, may_be_nemo, further or {}
        self._needs_audio = needs_audio and not options.is_parallel
        self.layout = lru_cache(1000)(self._layout)

    def _layout(self, keys: tuple[str, ...]) -> Layout:
        columns, lower = self._options.columns or {}, {key.strip().lower(): key for key in keys}
        problem = "has keys that differ only in letter case or spaces" * (len(lower) < len(keys))
        try:
            check_columns(keys, {"audio": columns.get("audio", "")})
        except ValueError as error:
            problem = str(error)
        roles = find_roles(keys, columns)
        if is_nemo := self._may_be_nemo and plain_name(roles.get("audio", "")) in _NEMO_AUDIO:
            own = {role: lower[name] for role, name in _NEMO_ROLES.items() if name in lower and role not in columns}
            roles = own | {role: key for role, key in roles.items() if role in ("audio", "text", "speaker", *columns)}
        units = units_of({role: plain_name(key) for role, key in roles.items()}, self._options.time_unit)
        more = {
            "options": f"{plain_name(roles.get('audio', ''))}_opts",
            "text_file": "text_filepath",
            "skip": "_skipme",
        }
        return Layout(
            roles | {role: lower[name] for role, name in more.items() if name in lower}, units, is_nemo, problem
        )

    def __call__(self, values: Mapping[str, Any], place: str) -> Entry | None:
        """None for a row that its corpus marks as not to be used."""
        layout, row = self.layout(tuple(values)), dict(values)
        if is_skipped(row, layout):
            return None
        name = row.pop(layout.roles["id"]) if "id" in layout.roles else None
        name = "" if is_missing(name) else str(name)
        try:
            if layout.problem:
                raise ValueError(layout.problem)
            return self._entry(name, place, row, layout, values)
        except ValueError as error:
            return Entry(name, "", place=place, problem=str(error))

    def _entry(self, name: str, place: str, row: dict[str, Any], layout: Layout, keys: Iterable[str]) -> Entry:
        roles, text = layout.roles, None
        if text_key := roles.get("text"):
            text = parse_text(row.pop(text_key) if text_key.strip().lower() == "text" else row[text_key])
        if (speaker_key := roles.get("speaker", "speaker")) != "speaker":
            row["speaker"] = row.pop(speaker_key) if speaker_key.strip().lower() == "speaker" else row[speaker_key]
            if speaker_key in row.get(WRITTEN, ()):
                row[WRITTEN]["speaker"] = row[WRITTEN][speaker_key]
        if not self._needs_audio and name:
            return Entry(name, "", text, row, place=place)
        if "audio" not in roles:
            raise ValueError(f'has no "audio_filepath" (its keys are {", ".join(keys) or "none"})')
        audio = row.pop(roles["audio"])
        if not (written := written_path(audio)):
            raise ValueError(f'has no path in its "{roles["audio"]}"')
        span = take_span(row, layout, audio)
        path, from_cwd = self._locate(written)
        entry = Entry(name, path, text, row, from_cwd=from_cwd, place=place, **span)
        if text is None and "text_file" in roles and isinstance(row[roles["text_file"]], str):
            file = self._locate(row.pop(roles["text_file"]))[0]
            try:
                entry = entry._replace(text=_read_text(file), rests_on=(file,))
            except (AudioError, ValueError) as error:
                return Entry(name, "", place=place, rests_on=(file,)).failed(error)
        return self.with_audio_fields(entry, row) if self.further else entry

    def with_audio_fields(self, entry: Entry, row: Mapping[str, Any]) -> Entry:
        """Each has the span and the channel of the entry, unless it states a span of its own."""
        partners = {}
        for key, locate in self.further.items():
            if written := written_path(row.get(key)):
                path, from_cwd = locate(written)
                partner = entry.elsewhere(path)._replace(from_cwd=from_cwd)
                if own := _own_span(row[key], row.get(f"{key}_opts")):
                    units = dict.fromkeys(("start", "end", "duration"), "samples")
                    partner = partner._replace(start_seconds=None, **span_of(*own, None, units, "start"))
                partners[key.strip()] = partner
        from_cwd = entry.from_cwd or any(partner.from_cwd for partner in partners.values())
        return entry._replace(audio_fields=partners or None, from_cwd=from_cwd)


def take_span(row: dict[str, Any], layout: Layout, audio: Any) -> dict[str, Any]:
    """The members of an Entry that say which part of the `audio` it is. Their values are taken out of the row."""
    roles, units = layout.roles, layout.units
    start, end, duration, channel = [row.pop(roles[role], None) if role in roles else None for role in SPAN_ROLES]
    if own := _own_span(audio, row.get(roles["options"]) if "options" in roles else None):
        (start, end), units = own, units | dict.fromkeys(("start", "end"), "samples")
    has_start = start not in (None, "")
    if not has_start and end in (None, "") and units["duration"] == "seconds":  # as most rows are
        whole = {"seconds": claimed_seconds(duration), "other_length": "cut" if layout.is_nemo else "refuse"}
        return whole if channel is None else whole | {"channel": parse_channel(channel)}
    has_end = end not in (None, "") or (has_start and duration not in (None, ""))
    if "start" in roles and "end" in roles and has_start != has_end:
        raise ValueError(f'has only one of "{roles["start"]}" and "{roles["end"]}"')
    return span_of(start, end, duration, units, roles.get("start", "start")) | {
        "channel": parse_channel(channel),
        "other_length": "note" if has_end or has_start else "cut" if layout.is_nemo else "refuse",
    }


def _own_span(audio: Any, options: Any) -> tuple[Any, Any] | None:
    """SpeechBrain's first sample and stop: in the audio's dict, or in older tables as `start:8000 stop:24000`."""
    if isinstance(options, str):
        audio = dict(re.findall(r"(\w+):(\S+)", options))
        if audio.get("frames", "").isdecimal() and audio.get("start", "0").isdecimal():
            audio["stop"] = int(audio.get("start", 0)) + int(audio["frames"])
    if isinstance(audio, dict) and ("start" in audio or "stop" in audio):
        return audio.get("start") or 0, audio.get("stop")
    return None


def _read_text(path: str) -> str:
    try:
        data = read_stored(path)
    except AudioError as error:
        raise type(error)(f"has a text file {path} that {error}") from None
    if len(data) > MAX_LINE_CHARACTERS:
        raise ValueError(f"has a text file over the limit of {MAX_LINE_CHARACTERS} bytes")
    return " ".join(decode_text(bytes(data)).removeprefix("\ufeff").splitlines())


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
