"""JSON-lines manifests, as NeMo writes them. One object per line:

    {"audio_filepath": "audio/a.flac", "text": "hello", "duration": 1.25, "speaker": "s1"}

A row with an `offset`, even 0, is the span of `duration` seconds from there. Any other row is its
whole file or, if that is longer, its first `duration` seconds. One with a true `_skipme` is left out. Keys may be
in any letter case; those not named here become fields. Without `audio_filepath`, the keys are understood
as the columns of a table are.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ..errors import CorpusError
from .parsing.json_rows import json_lines
from .parsing.lines import read_lines
from .parsing.manifests import row_entries
from .parsing.source import Entry, Source, suffix_of

SUFFIXES = {".json", ".jsonl", ".ndjson", ".manifest", ".txt", ""}


def find_sources(paths: list[Path]) -> Iterator[Source]:
    for path in paths:
        if suffix_of(path) in SUFFIXES and not path.is_dir():
            yield Source(path, (path,), (path,), list_entries, is_archive=False, format="manifest")


def list_entries(source: Source) -> Iterator[Entry]:
    if not any(json_lines(source.path)) and any(read_lines(source.path)):
        raise CorpusError(
            f"{source.path}: it has neither a JSON object on each line, nor a header that names a column of audio, "
            'such as "path". Add one.'
        )
    return row_entries(source, partial(json_lines, source.path), may_be_nemo=True)
