"""The one rule by which paths and ids are matched."""

import unicodedata
from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")


def name_key(name: str) -> str:
    r"""Equal for spellings of one name: Windows writes backslashes, and macOS stores an accent apart from its letter.

    >>> name_key(".\\clips\\cafe\u0301") == name_key("clips/caf\xe9")
    True
    """
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")


class ByName(dict[str, T]):
    """A dict whose `find` takes any spelling of a key. The very spelling comes first."""

    _by_key: Mapping[str, str] | None = None

    def spelled(self, name: str) -> str | None:
        if name in self:
            return name
        if self._by_key is None:
            self._by_key = {name_key(key): key for key in self}
        return self._by_key.get(name_key(name))

    def find(self, name: str) -> T | None:
        return None if (key := self.spelled(name)) is None else self[key]
