"""CSV and TSV files with named columns, among them those of Common Voice and SpeechBrain.

    client_id  path  sentence ...          Common Voice: tabs, no quoting, and the audio in clips/
    ID,duration,wav,start,stop,spk_id,wrd  SpeechBrain: `$data_root` in paths, and spans in samples

parsing/fields.py has the names that are understood. A table without audio is a parallel file.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from ..errors import CorpusError
from .folder import SUFFIXES as AUDIO_SUFFIXES
from .parsing.delimited import Header, find_header, read_rows, refuse_repeated_names
from .parsing.fields import audio_column, check_columns, find_roles
from .parsing.lines import read_head
from .parsing.locating import Locator
from .parsing.rows import RowReader, with_ids
from .parsing.source import Entry, Source, suffix_of
from .parsing.values import claimed_seconds

SUFFIXES = {".csv", ".tsv", ".tab", ".psv"}
SHORTEST_SPAN_SAMPLES = 100  # if no span is this long, whole numbers under "stop" are seconds


def _names_audio(cell: str) -> bool:
    return os.path.splitext(cell.strip(' "'))[1].lower() in AUDIO_SUFFIXES


def _has_audio(cells: list[str]) -> bool:
    return any(map(_names_audio, cells))


def _format(head: str) -> str:
    head = head.lower()
    if "client_id" in head and "sentence" in head:
        return "common_voice"
    return "speechbrain" if "$data_root" in head or "spk_id" in head else "table"


def find_sources(paths: list[Path]) -> Iterator[Source]:
    for path in paths:
        if (suffix := suffix_of(path)) in (*SUFFIXES, ".txt") and not path.is_dir():
            head = read_head(path)
            if suffix != ".txt" or ("{" not in head[:4096].partition('"')[0] and _has_header(head)):
                yield Source(path, (path,), (path,), list_entries, is_archive=False, format=_format(head))


def _has_header(head: str) -> bool:
    cells = (line.split(delimiter) for line in head.splitlines()[:5] for delimiter in "\t,;|" if delimiter in line)
    return any({"audio", "id"} & find_roles(names, None).keys() for names in cells)


def _header(source: Source) -> tuple[Header, dict[str, str]]:
    """And the columns that the user or the first row point out."""
    columns = source.options.columns or {}

    def score(names: list[str], below: list[str]) -> int:
        if _has_audio(names):
            return 0
        roles, has_audio = find_roles(names, columns), _has_audio(below)
        is_plausible = (
            "audio" in roles or ("id" in roles and len(names) > 1) or (has_audio and len(names) == len(below))
        )
        return is_plausible * (1 + len(roles) + 2 * has_audio)

    if not (header := find_header(source.path, score)):
        raise CorpusError(
            f'{source.path}: it has no header that names a column of audio, such as "path", or of ids. '
            'Add one, or say which it is, as in columns={"audio": "NAME"}.'
        )
    refuse_repeated_names(source.path, header)
    try:
        check_columns(header.names, columns)
    except ValueError as error:
        raise CorpusError(f"{source.path}, line {header.line_number}: the header {error}.") from None
    first = next((cells for _, cells in read_rows(source.path, header, _has_audio) if isinstance(cells, list)), [])
    with_audio = [name for name, cell in zip(header.names, first, strict=False) if name and _names_audio(cell)]
    if with_audio and "audio" not in columns:
        columns = columns | {"audio": audio_column(with_audio, source.path, "name")}
    return header, columns


def _stop_unit(rows: Iterator[tuple[int, list[str] | str]], start: int, stop: int) -> str:
    """SpeechBrain counts samples under "start" and "stop", but others put seconds there."""
    longest = 0.0
    for _, cells in rows:
        if isinstance(cells, list):
            times = [claimed_seconds(cells[column]) or 0.0 for column in (start, stop)]
            if not all(time.is_integer() for time in times):
                return "s"
            longest = max(longest, times[1] - times[0])
    return "s" if 0 < longest < SHORTEST_SPAN_SAMPLES else "samples"


def list_entries(source: Source) -> Iterator[Entry]:
    header, columns = _header(source)
    names, folder = header.names, source.path.parent
    roles = find_roles(names, columns)
    place_of = {role: names.index(name) for role, name in roles.items()}

    def is_row(cells: list[str]) -> bool:
        return _has_audio(cells) if "audio" in columns else len(cells) == len(names) > 1

    stop_unit = "samples"
    if roles.get("end", "").lower() == "stop" and "start" in roles:
        stop_unit = _stop_unit(read_rows(source.path, header, is_row), place_of["start"], place_of["end"])
    locate = Locator(
        source, [folder / "clips", folder] if source.format == "common_voice" else [folder, folder / "clips"]
    )
    options = source.options._replace(columns=columns)
    read = RowReader(source._replace(options=options), locate, needs_audio="audio" in roles, stop_unit=stop_unit)
    text_at = place_of.get("text")

    def entry(number: int, cells: list[str] | str) -> Entry:
        place = f"{source.path}, line {number}"
        if isinstance(cells, str):
            return Entry("", "", place=place, problem=cells)
        row = {
            name: cell if i == text_at else cell.strip() or None
            for i, (name, cell) in enumerate(zip(names, cells, strict=True))
            if name
        }
        found = read(row, place)
        known = {name: value for name, value in (found.fields or {}).items() if value is not None}
        known.pop(roles.get("text", "").lower(), None)
        return found._replace(fields=known)

    return with_ids(entry(*row) for row in read_rows(source.path, header, is_row))
