"""Checksums of the parts of an archive that its index rests on: all but the insides of its records.

An index that was shipped beside a shard may be older than the shard. Where nothing else can tell, as after an upload,
the bytes around each record are checked against these as the record is read.
"""

import hashlib
import threading
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

import numpy as np

from .failures import StorageError
from .ranges import MERGED_BYTES, in_parallel
from .versions import Part

BLOCK_BYTES = 1 << 12
LONG_RUN_BLOCKS = 8  # so many in a row are no member's header or label, but a listing, which any record may rest on
Read = Callable[[int, int], bytes]  # from an offset and a size
# Blocks and their sums. Each NumPy call on them would hand over the GIL, which a request then waits for.
Table = tuple[memoryview, memoryview]


def _sums(data: bytes, first: int, blocks: np.ndarray) -> np.ndarray:
    """Of `blocks`, in data that starts with the block `first`."""
    view, starts = memoryview(data), ((blocks - first) * BLOCK_BYTES).tolist()
    return np.array([zlib.crc32(view[start : start + BLOCK_BYTES]) for start in starts], "<u4")


def _runs(blocks: np.ndarray) -> list[np.ndarray]:
    return np.split(blocks, np.flatnonzero(np.diff(blocks) > 1) + 1) if len(blocks) else []


def sums_of(blocks: np.ndarray, read: Read, threads: int) -> np.ndarray:
    def pieces() -> Iterator[np.ndarray]:
        most = MERGED_BYTES // BLOCK_BYTES
        return (run[start : start + most] for run in _runs(blocks) for start in range(0, len(run), most))

    def of_piece(piece: np.ndarray) -> np.ndarray:
        return _sums(read(int(piece[0]) * BLOCK_BYTES, len(piece) * BLOCK_BYTES), piece[0], piece)

    found = in_parallel(of_piece, pieces(), threads) if threads > 1 else map(of_piece, pieces())
    return np.concatenate([np.zeros(0, "<u4"), *found])


def blocks_around(records: Iterable[tuple[int, int]], size: int) -> np.ndarray:
    """The blocks of a file that are not wholly inside a record, given as (offset, size), behind its first byte."""
    is_inside = np.zeros(-(-size // BLOCK_BYTES), bool)
    for offset, count in records:
        is_inside[offset // BLOCK_BYTES + 1 : max(offset + count, 0) // BLOCK_BYTES] = True
    return np.flatnonzero(~is_inside)


def packed(blocks: np.ndarray, sums: np.ndarray) -> bytes:
    return np.array([blocks, sums], "<u4").tobytes()


def unpacked(data: bytes) -> tuple[np.ndarray, np.ndarray]:
    blocks, sums = np.frombuffer(data, "<u4").reshape(2, -1)
    return blocks.astype(np.int64), sums


def _table(blocks: np.ndarray, sums: np.ndarray) -> Table:
    return blocks.astype(np.int64).data, sums.astype(np.uint32).data


def digest_of(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=16).hexdigest()


@dataclass
class Expected:
    """What the file at `url` has to hold, according to the sums at `sums_url`."""

    url: str
    sums_url: str
    digest: str
    _table: Table | None = field(default=None, compare=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, compare=False)

    def _outdated(self) -> StorageError:
        return StorageError(
            f"{self.url}: the shard has changed since it was indexed, so the index that is shipped beside it is out of "
            "date. Run `tfaudio-data index` on it again, or open the corpus with reindex=True."
        )

    def _listed(self, read_sums: Callable[[str], bytes]) -> tuple[np.ndarray, np.ndarray]:
        try:
            data = read_sums(self.sums_url)
        except FileNotFoundError:
            data = b""
        if digest_of(data) != self.digest:
            raise self._outdated()
        return unpacked(data)

    def checked(self, parts: Iterable[Part], read_sums: Callable[[str], bytes]) -> Iterator[Part]:
        """The parts of the whole file. The last does not come unless all are as expected."""
        table, at, rest = _table(*self._listed(read_sums)), 0, b""
        for part in parts:
            data = rest + part.data
            count = len(data) if at + len(data) == part.version.size else len(data) - len(data) % BLOCK_BYTES
            self._compare(table, at, data[:count])
            at, rest = at + count, data[count:]
            yield part

    def begin(self, read_sums: Callable[[str], bytes], read: Read) -> None:
        """Before the first record: checks both ends of the file, and its listings."""
        with self._lock:
            if self._table:
                return
            blocks, sums = self._listed(read_sums)
            runs = _runs(blocks)
            shared = np.unique(np.concatenate([runs[0], runs[-1], *(r for r in runs if len(r) > LONG_RUN_BLOCKS)]))
            if (sums_of(shared, read, 8) != sums[np.searchsorted(blocks, shared)]).any():
                raise self._outdated()
            is_left = ~np.isin(blocks, shared)
            self._table = _table(blocks[is_left], sums[is_left])

    def widened(self, offset: int, size: int) -> tuple[int, int]:
        """A range that also holds what lies between this one and the records on either side."""
        assert self._table
        blocks, first, end = self._table[0], offset // BLOCK_BYTES, -(-(offset + size) // BLOCK_BYTES)
        below, above = bisect_left(blocks, first), bisect_left(blocks, end)
        while below and blocks[below - 1] == first - 1:
            below, first = below - 1, first - 1
        while above < len(blocks) and blocks[above] == end:
            above, end = above + 1, end + 1
        return first * BLOCK_BYTES, (end - first) * BLOCK_BYTES

    def check(self, offset: int, data: bytes) -> None:
        """`data` is a `widened` range."""
        assert self._table
        self._compare(self._table, offset, data)

    def _compare(self, table: Table, offset: int, data: bytes) -> None:
        (blocks, sums), view = table, memoryview(data)
        first, end = offset // BLOCK_BYTES, -(-(offset + len(data)) // BLOCK_BYTES)
        for place in range(bisect_left(blocks, first), bisect_left(blocks, end)):
            start = (blocks[place] - first) * BLOCK_BYTES
            if zlib.crc32(view[start : start + BLOCK_BYTES]) != sums[place]:
                raise self._outdated()


EXPECTED: dict[str, Expected] = {}  # by URL
_IS_CHECKING = ContextVar("is_checking", default=True)


def expect(unchecked: Mapping[str, Sequence[str]], known: Iterable[str] = ()) -> None:
    """From now on, reads of each URL are checked against the sums at a URL, which have a digest. `known` need none."""
    for url in set(known).difference(unchecked):
        EXPECTED.pop(url, None)
    for url, (sums_url, digest) in unchecked.items():
        if EXPECTED.get(url) != (expected := Expected(url, sums_url, digest)):
            EXPECTED[url] = expected


def expected_of(url: str) -> Expected | None:
    return EXPECTED.get(url) if _IS_CHECKING.get() else None


@contextmanager
def checking(is_on: bool) -> Iterator[None]:
    token = _IS_CHECKING.set(is_on)
    try:
        yield
    finally:
        _IS_CHECKING.reset(token)
