"""Lists without a header.

LJ001-0001|the text|the normalized text     LJSpeech's metadata.csv, whose audio is wavs/ID.wav; nothing is quoted
a|a speaker, or nothing|the text            told from that by a second cell that repeats
wavs/a.wav|the text                         the same with a path, as speech synthesis recipes have it
yes/0a7c2a8d_nohash_0.wav                   Speech Commands' lists; the folder is the label
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from ..index.names import name_key
from .parsing.fields import NAMES, plain_name
from .parsing.limits import MAX_TITLE_LINES
from .parsing.lines import read_head, read_lines
from .parsing.manifests import HEAD_ROWS, row_entries
from .parsing.names import names_audio
from .parsing.source import Entry, Source, suffix_of
from .speech_commands import speaker_of

_TEXTS = ("text", "normalized_text")


def _is_path(line: str) -> bool:
    return names_audio(line.strip()) and not re.search(r'[\t,;|{"]', line.strip())


def _cells(line: str) -> list[str]:
    name, *texts = line.split("|")
    while len(texts) > len(_TEXTS) and not texts[-1].strip():
        texts.pop()
    return [name.strip(), *(text.lstrip(" ") for text in texts)]


def _is_spoken(line: str, path: Path) -> bool:
    name, *texts = _cells(line)
    if not 1 <= len(texts) <= len(_TEXTS):
        return False
    if _is_path(name):
        return len(texts) == 1  # of three cells, either may be a speaker
    return bool(re.fullmatch(r"LJ\d+-\d+", name)) or os.path.lexists(f"{path.parent}/wavs/{name}.wav")


def _format(path: Path) -> str | None:
    """By the first line that is neither a title nor a header."""
    may_be_list = True
    for line in [line for line in read_head(path).splitlines() if line.strip()][:MAX_TITLE_LINES]:
        if _is_spoken(line, path):
            return "ljspeech"
        if _is_path(line) and may_be_list:  # Kaldi's `id path` is none
            return "file_list" if " " not in line.strip() or (path.parent / name_key(line.strip())).exists() else None
        if "|" in line.strip("| "):
            return None
        may_be_list &= not re.search(r"[\t|{]|\S[,;]\S", line) and " " in line.strip()
        may_be_list &= plain_name(line) not in NAMES["audio"]
    return None


def find_sources(paths: list[Path]) -> Iterator[Source]:
    for path in paths:
        if suffix_of(path) in (".csv", ".txt", ".psv", ".lst", ".list") and (format := _format(path)):
            yield Source(path, (path,), (path,), list_entries, is_archive=False, format=format)


def _spoken(line: str, names: Sequence[str]) -> dict[str, Any] | str:
    name, *texts = _cells(line)
    if not 1 <= len(texts) <= len(_TEXTS):
        return f"has {len(texts) + 1} cells, not `id|text` or `id|text|normalized text`"
    audio = {"audio": name} if names_audio(name) else {"id": name, "audio": f"{name}.wav"}
    return audio | {name: text for name, text in zip(names, texts, strict=False) if text or name != "speaker"}


def _has_text_last(rows: Iterable[tuple[str, dict[str, Any] | str]]) -> bool:
    """Whether the second cell is empty, or a speaker. A text would have only one normalized form."""
    head = [row for _, row in islice(rows, HEAD_ROWS) if isinstance(row, dict) and row.get(_TEXTS[1])]
    second, third = ({row[name] for row in head} for name in _TEXTS)
    return second == {""} or 2 * len(second) <= len(third) > 0


def _listed(line: str) -> dict[str, Any] | str:
    if not names_audio(line := line.strip()):
        return f"is not the name of an audio file ({line[:60]!r})"
    folder = name_key(line).split("/")[-2:-1]
    return {"audio": line} | {key: name for name in folder for key in ("folder", "label")} | speaker_of(line)


def list_entries(source: Source) -> Iterator[Entry]:
    path, is_spoken = source.path, source.format == "ljspeech"

    def rows(names: Sequence[str] = _TEXTS) -> Iterator[tuple[str, dict[str, Any] | str]]:
        at_top = True
        for number, line in read_lines(path):
            at_top = at_top and not (_is_spoken(line, path) if is_spoken else _is_path(line))
            if not at_top and line.strip("| \t\n") and not line.startswith("# "):
                yield f"{path}, line {number}", _spoken(line.rstrip("\n"), names) if is_spoken else _listed(line)

    if is_spoken and source.options.data_root and os.path.isdir(wavs := f"{source.options.data_root}/wavs"):
        first = next(row for _, row in rows() if isinstance(row, dict))
        source = source._replace(options=source.options._replace(data_root=wavs)) if "id" in first else source
    names = ("speaker", "text") if is_spoken and _has_text_last(rows()) else _TEXTS
    for entry in row_entries(source, partial(rows, names), [path.parent / "wavs", path.parent] if is_spoken else ()):
        if source.options.is_parallel and entry.fields:
            entry.fields.pop("audio", None)
        yield entry
