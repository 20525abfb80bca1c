"""JSON-lines manifests, as NeMo writes them. One object per line:

    {"audio_filepath": "audio/a.flac", "text": "hello", "duration": 1.25, "speaker": "s1"}

A row with an `offset`, even 0, is the span of `duration` seconds from there. Any other row is its
whole file. Keys may be in any letter case; those not named here become fields.
"""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from .source import Entry, Source, short_names
from .text import claimed_seconds, parse_object, parse_seconds, parse_text, read_lines

SUFFIXES = {".json", ".jsonl", ".ndjson", ".manifest", ".txt", ""}


def find_sources(paths: list[Path]) -> Iterator[Source]:
    for path in paths:
        if os.path.splitext(path.name.lower().removesuffix(".gz"))[1] in SUFFIXES and not path.is_dir():
            yield Source(path, (path,), (path,), list_entries, is_archive=False)


def _parse_row(line: str, folder: str, place: str) -> Entry:
    original = parse_object(line)
    row = {key.strip().lower(): value for key, value in original.items()}
    if len(row) < len(original):
        raise ValueError("has keys that differ only in letter case or spaces")
    written = row.pop("audio_filepath", None) or row.pop("audio_filename", None)
    if not isinstance(written, str):
        raise ValueError(f'has no "audio_filepath" (its keys are {", ".join(original) or "none"})')
    # A relative path counts from the manifest's folder or, if it is not there, from the working directory.
    path = os.path.join(folder, os.path.expanduser(written))
    from_cwd = not os.path.lexists(path) and os.path.lexists(written)
    start = parse_seconds("offset", row.pop("offset", None))
    duration = row.pop("duration", None)
    seconds = claimed_seconds(duration) if start is None else parse_seconds("duration", duration)
    channel = row.pop("channel", None)
    if channel is not None and not (str(channel).isdecimal() and len(str(channel)) < 4):
        raise ValueError(f"has the channel {channel!r}, which is not a number from 0")
    name, text = row.pop("id", None), parse_text(row.pop("text", None))
    return Entry(
        "" if name is None else str(name),
        os.path.abspath(written) if from_cwd else path,
        text,
        row,
        start_seconds=start,
        seconds=seconds,
        channel=-1 if channel is None else int(channel),
        from_cwd=from_cwd,
        place=place,
    )


def list_entries(source: Source) -> list[Entry]:
    entries, folder = [], str(source.path.parent)
    for number, line in read_lines(source.path):
        place = f"{source.path}, line {number}"
        try:
            entries.append(_parse_row(line, folder, place))
        except ValueError as error:
            entries.append(Entry("", "", place=place, problem=str(error)))

    unnamed = [row for row, entry in enumerate(entries) if entry.path and not entry.id]
    names = short_names([os.path.normpath(entries[row].path) for row in unnamed])
    counts = Counter(names)
    for row, name in zip(unnamed, names, strict=True):
        entry = entries[row]
        if counts[name] > 1:  # rows that share a file
            name += "" if entry.start_seconds is None else f"@{entry.start_seconds}"
            name += "" if entry.channel < 0 else f"#{entry.channel}"
        entries[row] = entry._replace(id=name)
    return entries
