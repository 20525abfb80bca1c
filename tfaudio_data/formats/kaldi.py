"""A Kaldi data folder. Each line of its files is a key, white space, and the rest.

    wav.scp    recording  path, `archive.ark:offset`, or a shell command that ends with `|`
    segments   utterance  recording start end [channel]; without it, the recordings are the utterances
    feats.scp  utterance  `archive.ark:offset` of its features; without a wav.scp, they are all there is
    text       utterance  words
    utt2NAME   utterance  the field NAME; spk2NAME gives the speaker's

A file like `text`, named by itself, is a parallel file.
"""

import os
import re
from collections.abc import Container, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from .. import storage
from ..audio.limits import AudioError, Passing
from ..audio.stored import read_stored
from ..errors import CorpusError
from .parsing.arrays import parse_frame_shift
from .parsing.kaldi_matrices import HEADER_BYTES, matrix_features
from .parsing.lfs import IS_POINTER, is_pointer
from .parsing.lines import read_head, read_lines
from .parsing.locating import Locator
from .parsing.names import ByName
from .parsing.source import Entry, Features, Source, suffix_of
from .parsing.values import claimed_seconds, parse_channel, parse_seconds

_PART = re.compile(r"(?:wav|feats)\.scp|frame_shift|segments|text|(?:utt|spk)2[a-z_]+")
_LISTINGS = ("wav.scp", "feats.scp", "segments")
_IGNORED = ("spk2utt", "utt2num_frames", "utt2uniq")
_IN_ARCHIVE = re.compile(r"(.+):(\d{1,18})(?:\[((?:\d+:\d+|:)?(?:,(?:\d+:\d+|:))?)\])?")
_FIELD_NAMES = {"spk": "speaker", "lang": "language"}


def _listing(folder: Path) -> Path | None:
    return next(filter(Path.is_file, (folder / "wav.scp", folder / "feats.scp")), None)


def find_sources(paths: list[Path], folders: Container[Path]) -> Iterator[Source]:
    found: dict[Path, list[Path]] = {}
    for path in paths:
        is_folder, name = path in folders, path.name
        if (is_folder or name in _LISTINGS) and _listing(folder := path if is_folder else path.parent):
            found.setdefault(folder, []).append(path)
        elif not is_folder and name.lower().endswith(".scp"):
            yield Source(path, (path,), (path,), list_entries, is_archive=False, format="kaldi")
    for folder, named in found.items():
        names = [name for name in os.listdir(folder) if not name.startswith(".")]
        parts = [folder / name for name in names if _PART.fullmatch(name) and name not in _IGNORED]
        # A glob over the folder names all that is in it, and a shorter one some of its files.
        beside = {path for path in paths if path.parent == folder}
        is_whole = {path.name for path in beside}.issuperset(names)
        rest = [path for path in beside.difference(named) if is_whole or _PART.fullmatch(path.name)]
        files = tuple(sorted(filter(Path.is_file, parts)))
        yield Source(_listing(folder) or folder, files, (*named, *rest), list_entries, is_archive=False, format="kaldi")


def find_parallel_sources(paths: list[Path], is_parallel: bool) -> Iterator[Source]:
    for path in paths:
        is_text = _PART.fullmatch(path.name) or (is_parallel and suffix_of(path) in (".txt", ""))
        if is_text and path.is_file() and not read_head(path).lstrip().startswith(("{", "[")):
            yield Source(path, (path,), (path,), _list_parallel, is_archive=False, format="kaldi")


def keyed_lines(path: Path) -> Iterator[tuple[int, str, str]]:
    for number, line in read_lines(path):
        key, _, rest = line.strip(" \t\n").partition(" ")
        if "\t" in key:
            key, _, rest = line.strip(" \t\n").partition("\t")
        if key != "#":
            yield number, key, rest.lstrip(" \t")


class Table(ByName[str]):
    def __init__(self, path: Path | None = None) -> None:
        self._path, self._numbers = str(path), dict[str, int]()
        for number, key, value in keyed_lines(path) if path else ():
            if self.setdefault(key, value) != value:
                raise CorpusError(f'{path}, line {number}: "{key}" is there twice, with different values. Keep one.')
            self._numbers[key] = number

    def place(self, key: str) -> str:
        return f"{self._path}, line {self._numbers[key]}"


def _field_name(file: Path) -> str:
    return _FIELD_NAMES.get(name := file.name.partition("2")[2], name)


def _list_parallel(source: Source) -> Iterator[Entry]:
    table, field = Table(source.path), _field_name(source.path) * source.path.name.startswith("utt2")
    for key, value in table.items():
        yield Entry(key, "", None if field else value, {field: value} if field else None, place=table.place(key))


def _files_in(scp: Path) -> Iterator[str]:
    lines = (rest.strip("'\"") for _, _, rest in keyed_lines(scp) if not rest.endswith("|"))
    return (match[1] if (match := _IN_ARCHIVE.fullmatch(rest)) else rest for rest in lines)


def _head(path: str, offset: int) -> bytes:
    if storage.is_remote(path):
        return bytes(read_stored(path, offset, HEADER_BYTES))
    if is_pointer(data := read_stored(path)):
        raise AudioError(f"lies in a file that {IS_POINTER}")
    return bytes(data[offset:][:HEADER_BYTES])


def stored_matrix(written: str, locate: Locator) -> Features:
    if not (match := _IN_ARCHIVE.fullmatch(written)):
        raise ValueError("has features that are not at `archive.ark:offset`")
    path, offset = locate(match[1])[0], int(match[2])
    return matrix_features(path, offset, _head(path, offset), match[3] or "")


def _recording(name: str, written: str, folder: Path, locate: Locator) -> Entry:
    if written.endswith("|"):
        return Entry(name, str(folder), command=written[:-1].strip())
    if not written:
        return Entry(name, "", problem="has no path in wav.scp")
    if len(written) > 1 and written[0] == written[-1] in "'\"":
        written = written[1:-1]
    match = _IN_ARCHIVE.fullmatch(written) if ":" in written else None
    path, from_cwd = locate(match[1] if match else written)
    entry = Entry(name, path, from_cwd=from_cwd)
    if not match:
        return entry
    try:
        head = _head(path, offset := int(match[2]))
        if head.startswith(b"\0B"):
            return entry._replace(path="", features=matrix_features(path, offset, head, match[3] or ""))
    except (AudioError, ValueError) as error:
        return entry.failed(error)
    if head.startswith(b"AUDIO") and len(head) > 5:  # ESPnet's: the width of the size, the size, and any audio file
        return entry._replace(offset=offset + 6 + head[5], size=int.from_bytes(head[6 : 6 + head[5]], "little"))
    if not head.startswith(b"RIFF"):
        return entry._replace(problem=f"is not a WAV file, nor ESPnet's audio, at byte {offset} of its archive")
    return entry._replace(offset=offset, size=8 + int.from_bytes(head[4:8], "little"))


def _segment(name: str, rest: str, recordings: ByName[Entry]) -> Entry:
    recording, *numbers = rest.split() or [""]
    if len(numbers) not in (2, 3):
        raise ValueError("does not have the form `utterance recording start end`")
    if (whole := recordings.find(recording)) is None:
        raise ValueError(f'has the recording "{recording}", which wav.scp lacks')
    start = parse_seconds("start", numbers[0]) or 0.0
    end = None if re.fullmatch(r"-1([.,]0*)?", numbers[1]) else parse_seconds("end", numbers[1])
    if end is not None and end < start:
        raise ValueError(f"has a span that ends at {end} s, before its start at {start} s")
    return whole._replace(
        id=name,
        start_seconds=start,
        seconds=None if end is None else end - start,
        channel=parse_channel("".join(numbers[2:])),
        fields={"recording": recording},
    )


def _with_features(entry: Entry, written: str | None, locate: Locator, frame_shift: float, rate: int | None) -> Entry:
    """Beside audio, features that were deleted do no harm until they are asked for."""
    if written:
        try:
            entry = entry._replace(features=stored_matrix(written, locate))
        except (AudioError, ValueError) as error:
            entry = entry._replace(is_passing=entry.is_passing or isinstance(error, Passing))
    if not entry.features:
        return entry
    entry = entry._replace(features=entry.features._replace(frame_shift=frame_shift))
    return entry if entry.path else entry.without_audio(rate)


def _looked_up(name: str, tables: dict[str, Table]) -> tuple[dict[str, Any], list[tuple[str, str]]]:
    """The fields that the tables have for a name, and their origins."""
    fields, origins = {}, []
    for field, table in tables.items():
        if (key := table.spelled(name)) is not None:
            fields[field] = table[key]
            origins.append((field, table.place(key)))
    return fields, origins


def _refuse_unused(table: Table, field: str, listing: str) -> None:
    """Another field than the speaker may be for a few utterances only, which a part of the corpus lacks."""
    if (key := next(iter(table), "")) and (field == "speaker" or re.search('[,;"]', key)):
        raise CorpusError(
            f"{table.place(key)}: none of the file's ids, such as {key!r}, is in {listing}. "
            "Write an id, a space and a value on each line, without quotes."
        )


def list_entries(source: Source) -> Iterator[Entry]:
    folder = source.path.parent
    locate, features_at = (
        Locator(source, partial(_files_in, f), upwards=True) for f in (source.path, folder / "feats.scp")
    )
    files = {file.name: file for file in source.files if file != source.path}
    segments = files.pop("segments", None) if source.path.name == "wav.scp" else None
    tables = {name: Table(file) for name, file in files.items() if name != "segments"}
    texts, durations, matrices = (tables.pop(name, Table()) for name in ("text", "utt2dur", "feats.scp"))
    frame_shift = parse_frame_shift(next(iter(tables.pop("frame_shift", ())), None))
    by_utterance = {_field_name(files[name]): table for name, table in tables.items() if name.startswith("utt")}
    by_speaker = {_field_name(files[name]): table for name, table in tables.items() if name.startswith("spk")}
    listed = Table(source.path) if segments else {}
    recordings = ByName({name: _recording(name, written, folder, locate) for name, written in listed.items()})
    other_length = "note" if segments else source.options.other_length

    without_audio, listing, given = dict.fromkeys(texts), str(segments or source.path), set[str]()
    for number, name, rest in keyed_lines(segments or source.path):
        try:
            entry = _segment(name, rest, recordings) if segments else _recording(name, rest, folder, locate)
        except ValueError as error:
            entry = Entry(name, "", problem=str(error))
        fields, origins = _looked_up(name, by_utterance)
        given.update(fields)
        if by_speaker:
            shared, more = _looked_up(fields.get("speaker", ""), by_speaker)
            fields, origins = shared | fields, more + origins
        if (key := texts.spelled(name)) is not None:
            without_audio.pop(key, None)
            origins.append(("text", texts.place(key)))
        entry = entry._replace(
            text=None if key is None else texts[key],
            fields=entry.fields | fields if entry.fields else fields,
            seconds=entry.seconds if segments or not durations else claimed_seconds(durations.find(name)),
            other_length=other_length,
            place=f"{listing}, line {number}",
            origins=tuple(origins),
        )
        if matrices or entry.features:
            entry = _with_features(entry, matrices.find(name), features_at, frame_shift, source.options.sample_rate)
        yield entry
    for field in by_utterance.keys() - given:
        _refuse_unused(by_utterance[field], field, listing)
    for name in without_audio:
        yield Entry(
            name, "", place=texts.place(name), problem=f"has a text, but is not in {(segments or source.path).name}"
        )
