"""LibriSpeech's trees: SPEAKER/CHAPTER/SPEAKER-CHAPTER-NNNN.flac, and beside them SPEAKER-CHAPTER.trans.txt.

Each line of that is an id and its text. The audio is found as in any folder.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ..index.names import name_key
from .kaldi import Table
from .parsing.source import Entry

SUFFIX = ".trans.txt"


def is_transcript(path: Path) -> bool:
    return path.name.endswith(SUFFIX)


def transcribed(entries: Iterable[Entry], transcripts: Iterable[Path], whole: set[Path]) -> Iterator[Entry]:
    """`whole` are the transcripts all of whose audio was asked for."""
    tables = {file: Table(file) for file in transcripts}
    texts = {
        (str(file.parent), name_key(key)): (text, file, table.place(key))
        for file, table in tables.items()
        for key, text in table.items()
    }
    unused = dict(texts)
    for entry in entries:
        folder, _, name = entry.path.rpartition("/")
        key = (folder, name_key(name.rpartition(".")[0]))
        if key in texts:
            text, _, place = texts[key]
            unused.pop(key, None)
            names = dict(zip(("speaker", "chapter"), key[1].split("-")[:-1], strict=False))
            entry = entry._replace(text=text, fields=(entry.fields or {}) | names, origins=(("text", place),))
        yield entry
    for (_, name), (_, file, place) in unused.items():
        if file in whole:
            yield Entry(name, "", place=place, problem="has a text, but no audio file")
