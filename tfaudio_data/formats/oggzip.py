"""RETURNN's OggZip: NAME.zip holds the listing NAME.txt, and each utterance as a file under NAME/.

The listing is a Python list of dicts with `file`, `text`, `duration` and perhaps `seq_name` and
`speaker_name`. A renamed zip keeps its inner NAME. A NAME.txt.gz beside the zip replaces the listing
if it is named too, or if the zip has none. An unpacked NAME/ beside NAME.txt is read as well, and a zip
without any audio is a parallel file.
"""

import ast
import io
import re
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from .. import storage
from ..cache.mirror import with_urls
from ..errors import CorpusError
from .parsing.arrays import NPY_HEADER_BYTES, npy_features
from .parsing.limits import AST_LOCK, MAX_LINE_CHARACTERS, MAX_NESTING, check_inflated_size, check_nesting
from .parsing.lines import UNREADABLE, read_document, read_head, read_whole
from .parsing.locating import Locator
from .parsing.names import ByName
from .parsing.source import Entry, Features, Options, Source, suffix_of
from .parsing.values import claimed_seconds, parse_text

MAX_SYNTAX_CHARACTERS = 1 << 17  # of an entry, outside its strings; each may cost the parser a kilobyte
_TOKEN = re.compile(r"""'(?:[^'\\\n]+(?=['\\])|\\.)*'|"(?:[^"\\\n]+(?=["\\])|\\.)*"|#[^\n]*|[{}'"]""", re.DOTALL)


def find_sources(paths: list[Path]) -> Iterator[Source]:
    named = set(paths)
    for path in paths:
        if path.suffix.lower() == ".zip" and not path.is_dir():
            listing = path.with_suffix(".txt.gz")
            together = (listing,) if listing in named else ()
            beside = (listing,) if together or (listing.is_file() and not has_listing(path)) else ()
            yield Source(path, (path, *beside), (path, *together), list_entries, True, "oggzip")
        elif suffix_of(path) == ".txt" and path.is_file():
            folder = path.with_name(path.name.removesuffix(".gz")[:-4] or "_")
            archive = folder.with_name(f"{folder.name}.zip")
            if archive in named or not re.match(r"\s*\[\s*\{", read_head(path)):
                continue
            if folder.is_dir():
                yield Source(path, (path,), (path, *named & {folder}), _list_unpacked, False, "oggzip")
            elif archive.is_file():
                yield Source(archive, (archive, path), (path,), list_entries, True, "oggzip")


def _members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    """By name. zipfile takes names without the UTF-8 flag for CP437, but `zip` writes UTF-8 there too."""
    return {
        info.filename.encode("utf-8" if info.flag_bits & 0x800 else "cp437").decode(errors="replace"): info
        for info in archive.infolist()
    }


def _listings(members: dict[str, zipfile.ZipInfo]) -> list[str]:
    return [name for name in members if re.fullmatch(r"[^./][^/]*\.txt", name)]


def has_listing(path: Path) -> bool:
    try:
        with storage.opened(with_urls(path)) as file, zipfile.ZipFile(file) as archive:
            return bool(_listings(_members(archive)))
    except (zipfile.BadZipFile, OSError):
        return False


def parse_listing(text: str) -> Iterator[dict[str, Any]]:
    """Parses one dict at a time, as the syntax tree of a whole listing takes a hundred times its size."""
    depth = start = end = quoted = count = 0
    between = []
    for token in _TOKEN.finditer(text):
        if (word := token[0]) in ("'", '"'):
            raise ValueError(f"a quote is not closed on line {text.count(chr(10), 0, token.start()) + 1}")
        if not depth and word[0] in "{#":
            if gap := text[end : token.start()].strip(", \t\r\n"):
                between.append(gap[:80])
            if len(between) > 2:
                break
            start, end, quoted, count = *token.span(), 0, 0
        if depth:
            quoted, count = quoted + len(word) * (word[0] in "'\""), count + 1
            if (
                token.end() - start - quoted + count > MAX_SYNTAX_CHARACTERS
                or token.end() - start > MAX_LINE_CHARACTERS
            ):
                raise ValueError(f"the entry on line {text.count(chr(10), 0, start) + 1} is over the limit of size")
        depth += {"{": 1, "}": -1}.get(word, 0)
        if not depth and word == "}":
            end = token.end()
            try:
                with AST_LOCK:
                    row = ast.literal_eval(text[start:end])
                if end - start - quoted > 2 * MAX_NESTING:
                    check_nesting(row)
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                row = None
            if not isinstance(row, dict):
                raise ValueError(
                    f"line {text.count(chr(10), 0, start) + 1} is not a dict of plain values, nested within the limit"
                )
            yield row
    if depth or len(between) > 2 or not re.fullmatch(r"\[[,\s]*\]", "".join(between) + text[end:].strip()):
        raise ValueError("it is not a complete list of dicts")


def _read_listing(source: Source, archive: zipfile.ZipFile, members: dict[str, zipfile.ZipInfo]) -> tuple[str, str]:
    """The listing's text, and NAME."""
    listings = _listings(members)
    folders = {name.partition("/")[0] for name in members if "/" in name} - {"__MACOSX"}
    name = source.path.stem
    if len(source.files) > 1:
        name = folders.pop() if len(folders) == 1 else name
        return read_document(source.files[1]), name
    if f"{name}.txt" not in listings:
        listings = [listing for listing in listings if listing[:-4] in folders] or listings
        if len(listings) != 1:
            raise CorpusError(f"{source.path}: it is no OggZip, as it has no listing {name}.txt. Unpack it.")
        name = listings[0][:-4]
    member = members[f"{name}.txt"]
    stored_size = min(member.compress_size, source.path.stat().st_size)
    check_inflated_size(source.path, member.file_size, stored_size)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("it is packed with another method than deflate")
    with io.TextIOWrapper(archive.open(member), encoding="utf-8-sig") as file:
        return read_whole(file, source.path, stored_size), name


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


def _described(row: dict[str, Any], path: str) -> Entry:
    """Takes the keys that say where the audio is out of the row."""
    name, text = str(row.pop("seq_name", None) or row.get("file") or ""), row.pop("text", None)
    entry = Entry(name, path, seconds=claimed_seconds(row.pop("duration", None)))
    fields = {"speaker" if key == "speaker_name" else str(key): value for key, value in row.items() if key != "file"}
    try:
        text = parse_text(text)
    except ValueError as error:
        return entry._replace(problem=str(error))
    if text and not text.isascii():  # JSON's escapes split some characters into two surrogates
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return entry._replace(text=text, fields=fields)


def _features(archive: zipfile.ZipFile, member: zipfile.ZipInfo | None, file: IO[bytes], frame_shift: Any) -> Features:
    if member is None:
        raise ValueError("has features that are not in the zip")
    stored = _locate(Entry("", ""), member, file)
    with archive.open(member) as content:
        found = npy_features(
            str(archive.filename), stored.offset, stored.size, content.read(NPY_HEADER_BYTES), frame_shift
        )
    if stored.inflated_size:
        recipe = {"kind": "npy", "inflated_size": stored.inflated_size, "crc": stored.crc}
        return found._replace(offset=stored.offset, size=stored.size, recipe=recipe)
    return found


def _entries(source: Source, archive: zipfile.ZipFile, file: IO[bytes]) -> Iterator[Entry]:
    members = ByName(_members(archive))
    text, name = _read_listing(source, archive, members)
    path = str(source.path)
    has_audio = any(not re.search(r"\.txt$|/$|^__MACOSX/|(^|/)\.[^/]*$", member) for member in members)

    def find(member_name: Any) -> zipfile.ZipInfo | None:
        return members.find(f"{name}/{member_name}") or members.find(str(member_name))

    for row in parse_listing(text):
        member_name, features_name = row.get("file"), row.pop("features_file", None)
        frame_shift = row.pop("frame_shift", None) if features_name else None
        entry = _described(row, path)
        try:
            if (member := find(member_name)) is not None:
                entry = _locate(entry, member, file)
            elif entry.id and not has_audio:
                entry = entry._replace(path="", place=path)
            else:
                raise ValueError("has no audio" + f": {name}/{member_name} is not in the zip" * bool(member_name))
            if features_name:
                entry = entry._replace(features=_features(archive, find(features_name), file, frame_shift))
        except ValueError as error:
            entry = entry._replace(problem=str(error))
        yield entry


def _unparsable(source: Source, error: ValueError) -> CorpusError:
    return CorpusError(f"{source.files[-1]}: its listing cannot be parsed: {error}. Pack it again.")


def list_entries(source: Source) -> list[Entry]:
    try:
        with zipfile.ZipFile(source.path) as archive, open(source.path, "rb", buffering=0) as file:
            return list(_entries(source, archive, file))
    except (zipfile.BadZipFile, RuntimeError, *UNREADABLE) as error:
        raise CorpusError(f"{source.path}: the zip is cut short or damaged ({error}). Copy the file again.") from None
    except ValueError as error:
        raise _unparsable(source, error) from None


def _list_unpacked(source: Source) -> list[Entry]:
    locate = Locator(source._replace(options=Options(data_root=str(source.path).removesuffix(".gz")[:-4])))
    try:
        return [_described(row, locate(str(row.get("file")))[0]) for row in parse_listing(read_document(source.path))]
    except ValueError as error:
        raise _unparsable(source, error) from None
