"""The fields of one row, and when two values are the same."""

import json
import math
import re
from functools import lru_cache
from typing import Any

import numpy as np

from .columns import WRITTEN, encode_fields
from .names import name_key

_parse_json = json.JSONDecoder().raw_decode
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,15})\.\d+")


@lru_cache(4096)
def _folded(name: Any) -> Any:
    return name_key(name).strip().lower() if isinstance(name, str) else name


class Fields(dict[str, Any]):
    """A name that it lacks is looked for in any letter case.

    >>> Fields(classID=3)["classid"]
    3
    """

    _written: dict[str, str] | None = None

    @staticmethod
    def parse(stored: bytes, window_start: float = -1) -> "Fields":
        fields = Fields(_parse_json(stored.decode())[0] if stored else ())
        if written := fields.pop(WRITTEN, None):
            fields._written = written
        if window_start >= 0:
            fields.setdefault("window_start", window_start)
        return fields

    def name_of(self, name: str) -> str:
        """Its own spelling of `name`, if it has one."""
        if not dict.__contains__(self, name):
            wanted = _folded(name)
            for own in self:
                if _folded(own) == wanted:
                    return own
        return name

    def __contains__(self, name: Any) -> bool:
        return super().__contains__(self.name_of(name))

    def __missing__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        return self[self.name_of(name)]

    def get(self, name: str, default: Any = None) -> Any:
        return dict.get(self, self.name_of(name), default)

    def spelling(self, name: str) -> str | None:
        """The value as text; as its file has it, where that is text."""
        name = self.name_of(name)
        if self._written and name in self._written:
            return self._written[name]
        return None if (value := super().get(name)) is None else str(value)

    def as_changes(self) -> dict[str, Any]:
        """For another row's `stored_with`."""
        return {**self, WRITTEN: self._written} if self._written else dict(self)

    def stored_with(self, changes: dict[str, Any]) -> bytes:
        """For the index. A value of None takes the field away."""
        gone = set(map(self.name_of, changes))
        written = {name: text for name, text in (self._written or {}).items() if name not in gone}
        fields = {name: value for name, value in self.items() if name not in gone}
        fields |= {name: value for name, value in changes.items() if value is not None}
        if written := written | fields.pop(WRITTEN, {}):
            fields[WRITTEN] = written
        return encode_fields(fields)


def is_absent(value: Any) -> bool:
    """Whether it is None, or what NumPy or pandas put in a gap."""
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def value_key(value: Any) -> str:
    """Equal for values that mean the same. Formats differ on whether a speaker is 7, 7.0 or "7".

    >>> value_key(7.0), value_key("7.0"), value_key("007"), value_key("1.10")
    ('7', '7', '007', '1.10')
    """
    text = str(value)
    if "." in text and _NUMBER.fullmatch(text):
        whole, fraction = text.split(".")
        return text if fraction.strip("0") else whole
    return name_key(text)
