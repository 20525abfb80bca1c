"""RETURNN's OggZip: NAME.zip holds the listing NAME.txt, and each utterance as a file under NAME/.

The listing is a Python list of dicts with `file`, `text`, `duration` and perhaps `seq_name` and
`speaker_name`. A renamed zip keeps its inner NAME. A NAME.txt.gz beside the zip replaces the listing
if it is named too, or if the zip has none.
"""

import ast
import io
import re
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from ..errors import CorpusError
from .folder import is_audio
from .source import Entry, Source, walk
from .text import MAX_LINE_CHARACTERS, UNREADABLE, claimed_seconds, open_text, parse_text

MAX_LISTING_CHARACTERS = 1 << 30
_TOKEN = re.compile(r"""'(?:[^'\\\n]+(?=['\\])|\\.)*'|"(?:[^"\\\n]+(?=["\\])|\\.)*"|#[^\n]*|[{}'"]""", re.DOTALL)


def find_sources(paths: list[Path]) -> Iterator[Source]:
    named = set(paths)
    for path in paths:
        files = list(walk(path)) if path.is_dir() and not any(map(is_audio, walk(path))) else [path]
        for file in files:
            if file.suffix.lower() == ".zip" and not file.is_dir():
                listing = file.with_suffix(".txt.gz")
                together = (listing,) if listing in named else ()
                beside = (listing,) if together or (listing.is_file() and not _has_listing(file)) else ()
                yield Source(file, (file, *beside), (path, *together), list_entries, is_archive=True)


def _members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    """By name. zipfile takes names without the UTF-8 flag for CP437, but `zip` writes UTF-8 there too."""
    return {
        info.filename.encode("utf-8" if info.flag_bits & 0x800 else "cp437").decode(errors="replace"): info
        for info in archive.infolist()
    }


def _listings(members: dict[str, zipfile.ZipInfo]) -> list[str]:
    return [name for name in members if re.fullmatch(r"[^./][^/]*\.txt", name)]


def _has_listing(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return bool(_listings(_members(archive)))
    except (zipfile.BadZipFile, OSError):
        return False


def parse_listing(text: str) -> Iterator[dict[str, Any]]:
    """Parses one dict at a time, as the syntax tree of a whole listing takes a hundred times its size."""
    depth = start = end = 0
    between = []
    for token in _TOKEN.finditer(text):
        if token[0] in ("'", '"'):
            raise ValueError(f"a quote is not closed on line {text.count(chr(10), 0, token.start()) + 1}")
        if not depth and token[0][0] in "{#":
            between.append(text[end : token.start()].strip())
            start, end = token.span()
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if not depth and token[0] == "}":
            end = token.end()
            try:
                row = ast.literal_eval(text[start:end]) if end - start < MAX_LINE_CHARACTERS else None
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                row = None
            if not isinstance(row, dict):
                raise ValueError(f"line {text.count(chr(10), 0, start) + 1} is not a dict of plain values")
            yield row
    if depth or not re.fullmatch(r"\[[,\s]*\]", "".join(between) + text[end:].strip()):
        raise ValueError("it is not a complete list of dicts")


def _read_listing(source: Source, archive: zipfile.ZipFile, members: dict[str, zipfile.ZipInfo]) -> tuple[str, str]:
    """The listing's text, and NAME."""
    listings = _listings(members)
    folders = {name.partition("/")[0] for name in members if "/" in name} - {"__MACOSX"}
    name = source.path.stem
    if len(source.files) > 1:
        name = folders.pop() if len(folders) == 1 else name
        file = open_text(source.files[1])
    else:
        if f"{name}.txt" not in listings:
            listings = [listing for listing in listings if listing[:-4] in folders] or listings
            if len(listings) != 1:
                raise CorpusError(f"{source.path}: it is no OggZip, as it has no listing {name}.txt. Unpack it.")
            name = listings[0][:-4]
        file = io.TextIOWrapper(archive.open(members[f"{name}.txt"]), encoding="utf-8-sig")
    with file:
        text = file.read(MAX_LISTING_CHARACTERS)
    if len(text) == MAX_LISTING_CHARACTERS:
        raise ValueError(f"it is over the limit of {len(text)} characters")
    return text, name


def _locate(entry: Entry, member: zipfile.ZipInfo, file: IO[bytes]) -> Entry:
    if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("is encrypted, or packed with another method than deflate")
    file.seek(member.header_offset)
    magic, name_size, extra_size = struct.unpack("<4s22xHH", file.read(30).ljust(30))
    if magic != b"PK\3\4":
        raise ValueError("is damaged: its zip member has no header")
    return entry._replace(
        offset=member.header_offset + 30 + name_size + extra_size,
        size=member.compress_size if member.file_size else 0,
        inflated_size=member.file_size if member.compress_type else 0,
        crc=member.CRC,
    )


def _entry(row: dict[str, Any], path: Path, name: str, members: dict[str, zipfile.ZipInfo], file: IO[bytes]) -> Entry:
    member_name, duration = row.pop("file", None), row.pop("duration", None)
    entry = Entry(str(row.pop("seq_name", None) or member_name or ""), str(path))
    try:
        text = parse_text(row.pop("text", None))
        member = members.get(f"{name}/{member_name}") or members.get(str(member_name))
        if member is None:
            raise ValueError(f"has no audio: {name}/{member_name} is not in the zip" if member_name else "has no audio")
        fields = {"speaker" if key == "speaker_name" else str(key): value for key, value in row.items()}
        return _locate(entry, member, file)._replace(
            # JSON's escapes split some characters into two surrogates.
            text=text and text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass"),
            fields=fields,
            seconds=claimed_seconds(duration),
        )
    except ValueError as error:
        return entry._replace(problem=str(error))


def list_entries(source: Source) -> list[Entry]:
    try:
        with zipfile.ZipFile(source.path) as archive, open(source.path, "rb", buffering=0) as file:
            members = _members(archive)
            text, name = _read_listing(source, archive, members)
            return [_entry(row, source.path, name, members, file) for row in parse_listing(text)]
    except (zipfile.BadZipFile, RuntimeError, *UNREADABLE) as error:
        raise CorpusError(f"{source.path}: the zip is cut short or damaged ({error}). Copy the file again.") from None
    except ValueError as error:
        raise CorpusError(f"{source.files[-1]}: its listing cannot be parsed: {error}. Pack it again.") from None
