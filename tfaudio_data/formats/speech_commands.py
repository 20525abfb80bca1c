"""Speech Commands: a folder for each word, files named SPEAKER_nohash_N.wav, and lists of the held-out files.

The audio is found as in any folder. What is in neither list is for training, but for the long noises.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..index.names import name_key
from .parsing.lines import read_lines
from .parsing.source import Entry

LISTS = {"validation_list.txt": "validation", "testing_list.txt": "test"}
NOISES = "_background_noise_"


def speaker_of(path: str) -> dict[str, str]:
    match = "_nohash_" in path and re.search(r"([^/\\]+)_nohash_\d+\.\w+$", path)
    return {"speaker": match[1]} if match else {}


def with_splits(entries: Iterable[Entry], lists: Iterable[Path]) -> Iterator[Entry]:
    splits = {
        name_key(os.path.join(file.parent, name_key(line.strip()))): LISTS[file.name]
        for file in lists
        for _, line in read_lines(file)
    }
    for entry in entries:
        fields = entry.fields or {}
        split = splits.get(name_key(entry.path), "noise" if fields["folder"] == NOISES else "train")
        yield entry._replace(fields=fields | {"split": split})
