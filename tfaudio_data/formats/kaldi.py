"""A Kaldi data folder. Each line of its files is a key, white space, and the rest.

    wav.scp    recording  path, `archive.ark:offset`, or a shell command that ends with `|`
    segments   utterance  recording start end [channel]; without it, the recordings are the utterances
    text       utterance  words
    utt2NAME   utterance  the field NAME; spk2NAME gives the speaker's

A file like `text`, named by itself, is a parallel file.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from ..audio.limits import AudioError
from ..audio.stored import read_stored
from ..errors import CorpusError
from .parsing.lines import read_head, read_lines
from .parsing.locating import Locator
from .parsing.source import Entry, Source, suffix_of
from .parsing.values import claimed_seconds, parse_channel, parse_seconds

_PART = re.compile(r"wav\.scp|segments|text|(?:utt|spk)2[a-z_]+")
_IGNORED = ("spk2utt", "utt2num_frames", "utt2uniq")
_FIELD_NAMES = {"spk": "speaker", "lang": "language"}


def find_sources(paths: list[Path]) -> Iterator[Source]:
    folders: dict[Path, list[Path]] = {}
    for path in paths:
        folder = path if path.is_dir() else path.parent
        if (folder is path or path.name in ("wav.scp", "segments")) and (folder / "wav.scp").is_file():
            folders.setdefault(folder, []).append(path)
        elif path.suffix == ".scp" and folder is not path:
            yield Source(path, (path,), (path,), list_entries, is_archive=False, format="kaldi")
    for folder, named in folders.items():
        parts = [file for file in folder.iterdir() if _PART.fullmatch(file.name) and file.name not in _IGNORED]
        # A glob over the folder names all that is in it, and a shorter one some of its files.
        beside = {path for path in paths if path.parent == folder} - set(named)
        is_whole = all(file in beside or file in named for file in folder.glob("[!.]*"))
        rest = [path for path in beside if is_whole or _PART.fullmatch(path.name)]
        files = tuple(sorted(filter(Path.is_file, parts)))
        yield Source(folder / "wav.scp", files, (*named, *rest), list_entries, is_archive=False, format="kaldi")


def find_parallel_sources(paths: list[Path], is_parallel: bool) -> Iterator[Source]:
    for path in paths:
        is_text = _PART.fullmatch(path.name) or (is_parallel and suffix_of(path) in (".txt", ""))
        if is_text and path.is_file() and not read_head(path).lstrip().startswith(("{", "[")):
            yield Source(path, (path,), (path,), _list_parallel, is_archive=False, format="kaldi")


def keyed_lines(path: Path) -> Iterator[tuple[int, str, str]]:
    for number, line in read_lines(path):
        key, *rest = re.split(r"[ \t]+", line.strip(" \t\n"), maxsplit=1)
        if key != "#":
            yield number, key, "".join(rest)


def read_table(path: Path) -> dict[str, str]:
    table: dict[str, str] = {}
    for number, key, value in keyed_lines(path):
        if table.setdefault(key, value) != value:
            raise CorpusError(f'{path}, line {number}: "{key}" is there twice, with different values. Keep one.')
    return table


def _field_name(file: Path) -> str:
    return _FIELD_NAMES.get(name := file.name.partition("2")[2], name)


def _list_parallel(source: Source) -> Iterator[Entry]:
    for key, value in read_table(source.path).items():
        if source.path.name.startswith("utt2"):
            yield Entry(key, "", None, {_field_name(source.path): value})
        else:
            yield Entry(key, "", value)


def _recording(name: str, written: str, folder: Path, locate: Locator) -> Entry:
    if written.endswith("|"):
        return Entry(name, str(folder), command=written[:-1].strip())
    if not written:
        return Entry(name, "", problem="has no path in wav.scp")
    if len(written) > 1 and written[0] == written[-1] in "'\"":
        written = written[1:-1]
    match = re.fullmatch(r"(.+):(\d{1,18})", written)
    path, from_cwd = locate(match[1] if match else written)
    entry = Entry(name, path, from_cwd=from_cwd)
    if not match:
        return entry
    try:
        head = bytes(read_stored(path, int(match[2]), 8))
    except AudioError as error:
        return entry._replace(problem=str(error))
    if not head.startswith(b"RIFF"):
        return entry._replace(problem=f"is not a WAV file at byte {match[2]} of its archive")
    return entry._replace(offset=int(match[2]), size=8 + int.from_bytes(head[4:], "little"))


def _segment(name: str, rest: str, recordings: dict[str, Entry]) -> Entry:
    recording, *numbers = rest.split() or [""]
    if len(numbers) not in (2, 3):
        raise ValueError("does not have the form `utterance recording start end`")
    if recording not in recordings:
        raise ValueError(f'has the recording "{recording}", which wav.scp lacks')
    start = parse_seconds("start", numbers[0]) or 0.0
    end = None if re.fullmatch(r"-1([.,]0*)?", numbers[1]) else parse_seconds("end", numbers[1])
    if end is not None and end < start:
        raise ValueError(f"has a span that ends at {end} s, before its start at {start} s")
    return recordings[recording]._replace(
        id=name,
        start_seconds=start,
        seconds=None if end is None else end - start,
        channel=parse_channel("".join(numbers[2:])),
        fields={"recording": recording},
    )


def list_entries(source: Source) -> Iterator[Entry]:
    folder, locate = source.path.parent, Locator(source, upwards=True)
    files = {file.name: file for file in source.files if file != source.path}
    segments = files.pop("segments", None)
    tables = {name: read_table(file) for name, file in files.items()}
    texts, durations = tables.pop("text", {}), tables.pop("utt2dur", {})
    by_utterance = {_field_name(files[name]): table for name, table in tables.items() if name.startswith("utt")}
    by_speaker = {_field_name(files[name]): table for name, table in tables.items() if name.startswith("spk")}
    listed = read_table(source.path) if segments else {}
    recordings = {name: _recording(name, written, folder, locate) for name, written in listed.items()}

    without_audio = dict.fromkeys(texts)
    for number, name, rest in keyed_lines(segments or source.path):
        without_audio.pop(name, None)
        try:
            entry = _segment(name, rest, recordings) if segments else _recording(name, rest, folder, locate)
        except ValueError as error:
            entry = Entry(name, "", problem=str(error))
        fields = {field: table[name] for field, table in by_utterance.items() if name in table}
        speaker = fields.get("speaker", "")
        fields = {field: table[speaker] for field, table in by_speaker.items() if speaker in table} | fields
        yield entry._replace(
            text=texts.get(name),
            fields=(entry.fields or {}) | fields,
            seconds=entry.seconds if segments else claimed_seconds(durations.get(name)),
            place=f"{segments or source.path}, line {number}",
        )
    for name in without_audio:
        yield Entry(
            name, "", place=str(files["text"]), problem=f"has a text, but is not in {(segments or source.path).name}"
        )
