"""CSV and TSV files with named columns, among them those of Common Voice and SpeechBrain.

    client_id  path  sentence ...          Common Voice: tabs, no quoting, and the audio in clips/
    ID,duration,wav,start,stop,spk_id,wrd  SpeechBrain: `$data_root` in paths, and spans in samples

parsing/fields.py has the names that are understood. A table without audio is a parallel file.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import CorpusError
from ..index.columns import WRITTEN
from .parsing.cells import MISSING, converters
from .parsing.delimited import Header, find_header, read_rows, refuse_repeated_names, with_quoting
from .parsing.fields import check_columns, find_roles
from .parsing.lines import read_head
from .parsing.manifests import row_entries
from .parsing.names import names_audio
from .parsing.source import Entry, Source, suffix_of

SUFFIXES = {".csv", ".tsv", ".tab", ".psv"}


def _has_audio(cells: list[str]) -> bool:
    return any(map(names_audio, cells))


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


def _header(source: Source) -> Header:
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
    return with_quoting(source.path, header)


def list_entries(source: Source) -> Iterator[Entry]:
    path, header = source.path, _header(source)
    names, roles = header.names, find_roles(header.names, source.options.columns)
    first = next((cells for _, cells in read_rows(path, header, _has_audio) if isinstance(cells, list)), [])
    is_row = _has_audio if _has_audio(first) else lambda cells: len(cells) == len(names) > 1
    text_key = roles.get("text", "")
    # The others are fields. Times and channels are parsed with the messages of their roles.
    untyped = {name for role, name in roles.items() if role not in ("speaker", "sample_rate", "features")} | {""}
    sound = (cells for _, cells in read_rows(path, header, is_row) if isinstance(cells, list))
    found = converters(sound, [i for i, name in enumerate(names) if name not in untyped], header.delimiter)
    typed, text_at = {names[i]: convert for i, convert in found.items()}, names.index(text_key) if text_key else None

    def values(cells: list[str]) -> dict[str, Any]:
        row: dict[str, Any] = {
            name: None if cell in MISSING else cell for name, cell in zip(names, map(str.strip, cells), strict=True)
        }
        row.pop("", None)
        for name, convert in typed.items():
            if cell := row[name]:
                row[name] = convert(cell)
                if str(row[name]) != cell and row[name] is not None:
                    row.setdefault(WRITTEN, {})[name] = cell
        if text_at is not None and (row[text_key] is not None or not cells[text_at].strip()):
            row[text_key] = cells[text_at]
        return row

    def rows() -> Iterator[tuple[str, dict[str, Any] | str]]:
        for number, cells in read_rows(path, header, is_row):
            yield f"{path}, line {number}", cells if isinstance(cells, str) else values(cells)

    clips = path.parent / "clips"
    folders = [clips, path.parent] if source.format == "common_voice" else [path.parent, clips]
    for entry in row_entries(source, rows, folders):
        fields = entry.fields or {}  # which are changed in place, as copying entries is slow
        for name in [name for name, value in fields.items() if value is None or name == text_key]:
            del fields[name]
        yield entry
