"""The stamp that `pack` puts into each shard, by which later runs know it, and readers know a whole set.

    tfaudio-data pack JOB CONTENT                   format 1
    tfaudio-data pack JOB CONTENT AUDIO last|more   format 2

These are digests: of the settings and the source, of the shard's ids, texts and fields, and of its stored audio.
"""

import os
import re
from typing import NamedTuple

from .. import storage

_STAMP = re.compile(rb"tfaudio-data pack ([0-9a-f]{32}) ([0-9a-f]{32})(?: ([0-9a-f]{32}) (last|more))?")
# The first or, if negative, the last bytes of each kind of file, which hold it.
_WITHIN = {".tar": 1 << 11, ".tfrecord": 1 << 11, ".zip": -(1 << 9), ".parquet": -(1 << 16), ".hdf": 1 << 16}
_BLANK = {".tar": 10240, ".tfrecord": 0}


class Stamp(NamedTuple):
    job: str = ""
    content: str = ""
    audio: str = ""
    ending: str = ""  # "last" in the set's last shard, else "more"

    def __str__(self) -> str:
        return f"tfaudio-data pack {' '.join(self)}"


def read_stamp(path: str) -> Stamp | None:
    """A tar or a TFRecord file whose utterances were all skipped has no room for one, and gives an empty one."""
    suffix, found = os.path.splitext(path)[1], storage.stamp(path)
    if not found or suffix not in _WITHIN:
        return None
    size, within = found[0], _WITHIN[suffix]
    data = storage.read(path, max(size + within, 0) if within < 0 else 0, min(abs(within), size)) if size else b""
    if match := _STAMP.search(data):
        return Stamp(*((part or b"").decode() for part in match.groups()))
    return Stamp() if size == _BLANK.get(suffix) and not any(data) else None
