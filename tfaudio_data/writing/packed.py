"""What a format is given to write, and how it keeps what it has no place for."""

import io
import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from ..formats.parsing.fields import EVENTS, EXTRAS, find_roles

_UNWRITABLE = re.compile("[\0\ud800-\udfff]")
# Names that mean something of their own to one of the formats or to its usual reader.
_RESERVED = re.compile(r"channels|recording|dataloading_info|frame_shift|(features|num|shard?|tfaudio)_\w+")


class Features(NamedTuple):
    values: np.ndarray  # float32 [frames, bins]
    name: str
    frame_shift: float  # seconds

    def npy(self) -> bytes:
        file = io.BytesIO()
        np.save(file, self.values)
        return file.getvalue()


class Packed(NamedTuple):
    """An utterance that is ready to be written."""

    id: str
    text: str | None
    fields: dict[str, Any]
    audio: bytes  # one encoded file
    suffix: str
    num_samples: int
    sample_rate: int
    channels: int
    features: Features | None
    audio_fields: Mapping[str, "Packed"] = {}

    @property
    def duration(self) -> float:
        return self.num_samples / self.sample_rate

    def string(self, name: str) -> str | None:
        """The id, the text or a field, as near as UTF-8 and C strings can hold it."""
        value = self.id if name == "id" else self.text if name == "text" else self.fields.get(name)
        return None if value is None else _UNWRITABLE.sub("\ufffd", str(value))

    def plain_fields(self, holds: Callable[[Any], bool] = lambda value: True) -> dict[str, Any]:
        """The fields that any reader takes as they are, and whose value the format `holds`."""
        return {
            name: value for name, value in self.fields.items() if is_free(name) and _is_plain(value) and holds(value)
        }

    def extras(self, written: Mapping[str, Any]) -> dict[str, str]:
        """The field `tfaudio_extras`, if it is needed: JSON with all that differs from what was `written`."""
        lost = {
            name: value
            for name, value in (self.fields | {"id": self.id, "text": self.text}).items()
            if name == EVENTS or written.get(name) != value or not (value is None or _is_plain(value))
        }
        if self.text is None and self.fields.keys() - {"speaker"}:
            lost["text"] = None  # or a reader might take another field for it
        return {EXTRAS: json.dumps(lost)} if lost else {}


@lru_cache(1024)
def is_free(name: str) -> bool:
    return (
        bool(re.fullmatch("[a-z][a-z0-9_]*", name)) and not _RESERVED.fullmatch(name) and not find_roles([name], None)
    )


def _is_plain(value: Any) -> bool:
    if isinstance(value, str):
        # Readers may strip a string, or take an empty one as absent.
        return value == value.strip() != "" and not _UNWRITABLE.search(value)
    return isinstance(value, int | float) and abs(value) < 2**53


class Shard(NamedTuple):
    """The open files of a shard, in the order of its format's `FILES`."""

    files: list[IO[bytes]]
    name: str  # of the first file
    folder: Path  # for scratch files
    stamp: str  # goes near the start or the end of the first file, where a later run looks for it
    codec: str
    has_features: bool
    audio_fields: Sequence[str]  # that some utterance of the set has
