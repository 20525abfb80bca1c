"""Looking up a path or an id, however it is spelled."""

from typing import TypeVar

from ...index.names import name_key

T = TypeVar("T")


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
