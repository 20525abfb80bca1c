"""The converted copies that an index points into."""

from functools import partial
from pathlib import Path
from typing import Any

from .. import storage
from ..cache.converted import ConvertedCopy
from ..errors import CorpusError
from ..formats.parsing.copies import with_whole_copy
from ..formats.parsing.source import Options
from ..index.index import Index
from . import remote_scan
from .sources import found_sources


def _convert(copy: str, origin: str, known: list[int], options: list[Any]) -> None:
    if (storage.stamp(origin) or [])[:2] != known[:2]:
        raise CorpusError(f"{origin}: the shard has changed since it was indexed, or is gone. Open the corpus again.")
    with found_sources(origin) as (sources, _):
        source = sources[0]._replace(options=Options(*options), copy=Path(copy))
        with remote_scan.fetched(source.files):
            with_whole_copy(source, lambda: list(source.list_entries(source)))


def copy_at(index: Index, path: str) -> ConvertedCopy | None:
    """None for any other file."""
    origin, known, options = index.copies.get(path) or [None] * 3
    return ConvertedCopy(path, known[2:], partial(_convert, path, origin, known, options)) if known else None


def copies_of(index: Index) -> list[ConvertedCopy]:
    return [copy for path in index.copies if (copy := copy_at(index, path))]
