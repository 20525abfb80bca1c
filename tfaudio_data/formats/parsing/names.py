"""Names: which are those of audio files, and looking one up however it is spelled."""

import os
from typing import TypeVar

from ...index.names import name_key

T = TypeVar("T")
# The second set is what FFmpeg opens, videos among them.
AUDIO_SUFFIXES = {
    *(".aif", ".aifc", ".aiff", ".au", ".caf", ".flac", ".mp2", ".mp3", ".oga", ".ogg", ".opus", ".rf64", ".sph"),
    *(".w64", ".wav", ".wave"),
} | {
    *(".3gp", ".aac", ".ac3", ".amr", ".avi", ".flv", ".m4a", ".m4b", ".mka", ".mkv", ".mov", ".mp4", ".mpg", ".ogv"),
    *(".webm", ".wma"),
}


def names_audio(name: str) -> bool:
    return os.path.splitext(name.strip(' "'))[1].lower() in AUDIO_SUFFIXES


def without_audio_suffix(name: str) -> str:
    stem, suffix = os.path.splitext(name)
    return stem if suffix.lower() in AUDIO_SUFFIXES else name


class ByName(dict[str, T]):
    """A dict that is complete when it is first searched. The very spelling of a name comes first."""

    _keys: dict[str, str] | None = None

    def spelled(self, name: str) -> str | None:
        if name in self:
            return name
        if not self:
            return None
        if self._keys is None:
            self._keys = {name_key(key): key for key in self}
        return self._keys.get(name_key(name))

    def find(self, name: str) -> T | None:
        return None if (key := self.spelled(name)) is None else self[key]
