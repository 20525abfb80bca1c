"""The rows of tables that an utterance's values came from, for messages.

A row's string `origins` is a run of ORIGIN records: the key of a table, and a line or row in it. A key is a hash, so
that indexes can be cut and joined without numbering the tables anew. Later records go before earlier ones.
"""

import struct
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import xxhash

from ..cache.mirror import with_urls
from .columns import encode
from .fields import Fields

ORIGIN = struct.Struct("<Qi")
NO_ROW = -1
# By key: what a place says before its number, as "a.csv, line", and the fields that it gave. None stands for all.
Tables = dict[str, tuple[str, Sequence[str] | None]]


def _holds(fields: Sequence[str] | None, field: str) -> bool:
    return fields is None or field in Fields(dict.fromkeys(fields))


class Origins:
    """Makes records, and gathers the `tables` that they need."""

    def __init__(self, tables: Tables) -> None:
        self._tables, self._key = tables, lru_cache(None)(self._added)

    def _added(self, table: str, fields: tuple[str, ...] | None) -> int:
        key = xxhash.xxh3_64_intdigest(encode(repr((table := with_urls(table), fields))))
        self._tables[str(key)] = (table, fields)
        return key

    def of(self, place: str, field: str = "") -> bytes:
        """Empty for a place that ends in no number, which says no more than the audio's own."""
        table, _, number = place.rpartition(" ")
        if not number.isdecimal():
            return b""
        return ORIGIN.pack(self._key(table, (field,) if field else None), int(number))

    def joined(self, rows: Iterable[bytes], tables: Tables, place: str, fields: Mapping[str, str]) -> list[bytes]:
        """The strings of a parallel file at `place`, which has `tables`. It gives `fields`, each from its own one."""

        @lru_cache(None)
        def renamed(key: int) -> int:
            table, own = tables[str(key)]
            return self._key(table, tuple(sorted(name for name, source in fields.items() if _holds(own, source))))

        whole = ORIGIN.pack(self._key(place, tuple(sorted(fields))), NO_ROW)
        return [
            b"".join(ORIGIN.pack(renamed(key), number) for key, number in ORIGIN.iter_unpack(row)) or whole
            for row in rows
        ]


def place_in(row: bytes, tables: Tables, field: str) -> str:
    """Such as "a.csv, line 12". Empty if the field came from no table."""
    for key, number in reversed(list(ORIGIN.iter_unpack(row))):
        table, fields = tables[str(key)]
        if _holds(fields, field):
            return table if number == NO_ROW else f"{table} {number}"
    return ""
