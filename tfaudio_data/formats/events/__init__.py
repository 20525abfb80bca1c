"""Timed events, one file for each format."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...errors import CorpusError
from ..parsing.lfs import refuse_pointers
from ..parsing.lines import read_head
from ..parsing.source import suffix_of
from ..parsing.walking import walk
from . import audacity, audioset, ctm, dcase, raven, rttm, textgrid
from .event import NUMBER, Event, data_lines
from .matching import Events

_BY_SUFFIX = {".rttm": rttm.read, ".ctm": ctm.read, ".textgrid": textgrid.read}
_SUFFIXES = {*_BY_SUFFIX, ".txt", ".tsv", ".csv", ".ann", ".lab"}


def _read(path: Path) -> list[Event]:
    if read := _BY_SUFFIX.get(suffix_of(path)):
        return read(path)
    if "ooTextFile" in read_head(path)[:80].replace("\0", ""):
        return textgrid.read(path)
    for table in (raven, audioset, dcase):
        if header := table.header_of(path):
            return table.read(path, header)
    _, line = next(data_lines(path), (0, ""))
    is_number = [bool(NUMBER.fullmatch(word)) for word in line.split()]
    if re.match(r"\s*(SPEAKER|SPKR-INFO)\s", line):
        return rttm.read(path)
    if is_number[2:5] == [True, True, False] and re.fullmatch(r"\d|[A-Z]", line.split()[1]) and "\t" not in line:
        return ctm.read(path)
    if dcase.lacks_header(path):
        return dcase.read_without_header(path)
    if any(map(NUMBER.fullmatch, audacity.cells_of(line)[:2])) or not read_head(path).strip():
        return audacity.read(path)
    raise CorpusError(
        f"{path}: it is no known file of events. Name RTTM, CTM, TextGrid, Audacity's labels, or a table of Raven, "
        'AudioSet or DCASE, such as one with the header "filename,onset,offset,event_label".'
    )


def event_files(paths: Iterable[Path]) -> Iterator[Path]:
    """With the files of events below each folder in its place."""
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        found = [file for file in walk(path) if suffix_of(file) in _SUFFIXES]
        if not (found := [file for file in found if not re.match(r"readme|licen[cs]e", file.name.lower())]):
            raise CorpusError(f"{path}: there is no file of events ({', '.join(sorted(_SUFFIXES))}) below it.")
        yield from found


def read_events(paths: Iterable[Path]) -> Events:
    files = list(dict.fromkeys(event_files(paths)))
    refuse_pointers(files)
    return Events((file, _read(file)) for file in files)
