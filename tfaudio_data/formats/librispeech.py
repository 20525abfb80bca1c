"""LibriSpeech's trees: SPEAKER/CHAPTER/SPEAKER-CHAPTER-NNNN.flac, and beside them SPEAKER-CHAPTER.trans.txt.

Each line of that is an id and its text. The audio is found as in any folder.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ..index.names import name_key
from .kaldi import read_table
from .parsing.source import Entry

SUFFIX = ".trans.txt"


def is_transcript(path: Path) -> bool:
    return path.name.endswith(SUFFIX)


def transcribed(entries: Iterable[Entry], transcripts: Iterable[Path], whole: set[Path]) -> Iterator[Entry]:
    """`whole` are the transcripts all of whose audio was asked for."""
    texts = {
        (str(file.parent), name_key(key)): (text, file)
        for file in transcripts
        for key, text in read_table(file).items()
    }
    unused = dict(texts)
    for entry in entries:
        folder, _, name = entry.path.rpartition("/")
        key = (folder, name_key(name.rpartition(".")[0]))
        if key in texts:
            unused.pop(key, None)
            names = dict(zip(("speaker", "chapter"), key[1].split("-")[:-1], strict=False))
            entry = entry._replace(text=texts[key][0], fields=(entry.fields or {}) | names)
        yield entry
    for (_, name), (_, file) in unused.items():
        if file in whole:
            yield Entry(name, "", place=str(file), problem="has a text, but no audio file")
