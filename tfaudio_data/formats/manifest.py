"""JSON-lines manifests, as NeMo writes them. One object per line:

    {"audio_filepath": "audio/a.flac", "text": "hello", "duration": 1.25, "speaker": "s1"}

A row with an `offset`, even 0, is the span of `duration` seconds from there. Any other row is its
whole file. Keys may be in any letter case; those not named here become fields. Without `audio_filepath`,
the keys are understood as the columns of a table are.
"""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from .parsing.fields import find_roles
from .parsing.json_rows import json_lines
from .parsing.locating import Locator
from .parsing.rows import RowReader, with_ids
from .parsing.source import Entry, Source, suffix_of

SUFFIXES = {".json", ".jsonl", ".ndjson", ".manifest", ".txt", ""}


def find_sources(paths: list[Path]) -> Iterator[Source]:
    for path in paths:
        if suffix_of(path) in SUFFIXES and not path.is_dir():
            yield Source(path, (path,), (path,), list_entries, is_archive=False, format="manifest")


def list_entries(source: Source) -> Iterator[Entry]:
    rows = json_lines(source.path)
    head = list(islice(rows, 100))
    roles = [find_roles(row, source.options.columns) for _, row in head if isinstance(row, dict)]
    needs_audio = any("audio" in each for each in roles) or not any("id" in each for each in roles)
    read = RowReader(source, Locator(source), needs_audio=needs_audio, is_nemo=True)
    return with_ids(
        Entry("", "", place=place, problem=row) if isinstance(row, str) else read(row, place)
        for place, row in chain(head, rows)
    )
