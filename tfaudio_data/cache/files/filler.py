"""Fills sparse copies with the records that batches are going to read: many requests at a time, the soonest first.

A request also takes the wanted records beside its own. It takes few while the batches are close behind, since
bytes for later would hold them up, and more as the lead grows. Fewer requests are then under way: to download as
fast as the line allows would take the cores from the decoding.
"""

import heapq
import re
import threading
import time
from contextlib import suppress
from functools import partial
from itertools import count

from ... import storage
from ...storage.failures import EXITING
from ...storage.ranges import MERGED_BYTES
from ...storage.sums import BLOCK_BYTES
from .background import in_background, wake_gently
from .copies import SparseCopy, blocks_in

NOW = -1  # the turn of what a batch is waiting for
LEAST_BLOCKS, MOST_BLOCKS = 16, 2 * MERGED_BYTES // BLOCK_BYTES  # that a request may grow to
SHORT_LEAD = 12  # batches. Below it all threads work and a request takes one record; then one more for each batch
LEAST_SHARE = 1 / 8  # of the threads, however long the lead
PAUSE_SECONDS = 1.0  # after a failure

# The states of a block. The last wanted block of a record is a good end for a request.
ABSENT, WANTED, LAST, COMING, PRESENT = b"\0", b"w", b"W", b"c", b"p"
_MISSING, _NOT_THERE = re.compile(rb"[\0wW]+"), re.compile(rb"[^p]")
_FOLLOWING = re.compile(rb"(?:\0{0,2}(?:w*W|w+(?=[cp])))*")
_PRECEDING = re.compile(rb"(?:\0{0,2}[wW]+)*")  # read backwards
_WANT = bytes.maketrans(ABSENT, WANTED)
_PRESENT_IN_MAP = re.compile(rb"\x01+")


class Blocks:
    """What is wanted of one shard, and what its copy holds."""

    def __init__(self, url: str, version: storage.Version) -> None:
        self.url, self.version, self.states = url, version, bytearray(blocks_in(version.size))
        self.copy: SparseCopy | None = None
        self.parked: list[_Want] = []  # until there is a copy
        self.failed_at = -PAUSE_SECONDS

    def of(self, offset: int, size: int) -> tuple[int, int]:
        end = self.version.size if size < 0 else min(offset + size, self.version.size)
        return offset // BLOCK_BYTES, blocks_in(end)

    def has(self, offset: int, size: int) -> bool:
        return not _NOT_THERE.search(self.states, *self.of(offset, size))

    def with_neighbours(self, first: int, end: int, most: int) -> tuple[int, int]:
        """With the wanted records after it and then before it, up to `most` blocks. A gap left costs a request."""
        following = _FOLLOWING.match(self.states, end, max(end, first + most))
        end = following.end() if following else end
        before = self.states[min(max(0, end - most), first) : first][::-1]
        count = preceding.end() if (preceding := _PRECEDING.match(before)) else 0
        if count == len(before):  # which may have cut a record
            count = before.rfind(LAST) + 1
        return first - count, end

    def read(self, offset: int, size: int) -> memoryview:
        return storage.view(self.url, offset, size, self.version)

    @property
    def is_filled(self) -> bool:
        """Whether what is wanted is going to come."""
        return bool(self.copy) and time.monotonic() > self.failed_at + PAUSE_SECONDS


_Want = tuple[int, int, Blocks, int, int]  # the batch's turn, a serial number, and the first and the end block


class Filler:
    """Its methods are called with `changed` held. Threads run only while there is work.

    Attributes:
        turn: That of the batch which is due.
    """

    def __init__(self, changed: threading.Condition, threads: int) -> None:
        self._changed, self._threads, self._workers = changed, threads, 0
        self._wants: list[_Want] = []
        self._serials, self.turn = count(), 0

    def __len__(self) -> int:
        return len(self._wants)

    def want(self, blocks: Blocks, offset: int, size: int, turn: int) -> None:
        if not blocks.has(offset, size):
            states, (first, end) = blocks.states, blocks.of(offset, size)
            states[first:end] = states[first:end].translate(_WANT)
            states[end - 1 : end] = states[end - 1 : end].replace(WANTED, LAST)
            heapq.heappush(self._wants, (turn, next(self._serials), blocks, first, end))

    def attach(self, blocks: Blocks, copy: SparseCopy | None) -> None:
        """The copy that the blocks are in from now on."""
        blocks.copy = None
        if copy:
            with suppress(OSError):
                blocks.states[:] = blocks.states.replace(PRESENT, ABSENT).replace(COMING, WANTED)
                for run in _PRESENT_IN_MAP.finditer(copy.present(0, len(blocks.states))):
                    blocks.states[run.start() : run.end()] = PRESENT * len(run[0])
                blocks.copy = copy
                while blocks.parked:
                    heapq.heappush(self._wants, blocks.parked.pop())

    def forget_plans(self) -> None:
        self._wants = sorted(want for want in self._wants if want[0] == NOW)

    def run(self) -> None:
        """What a batch is waiting for does not wait for the end of other requests."""
        while self._workers < self._most() and (request := self._next()):
            self._workers += 1
            in_background(partial(self._work, request))

    def _most(self) -> float:
        if not self._wants or (turn := self._wants[0][0]) == NOW:
            return 2 * self._threads
        return max(1, self._threads * max(SHORT_LEAD / max(turn - self.turn, SHORT_LEAD), LEAST_SHARE))

    def _next(self) -> tuple[Blocks, SparseCopy, int, int] | None:
        while self._wants and not EXITING.is_set():
            turn, _, blocks, first, end = self._wants[0]
            if blocks.copy and blocks.is_filled and (run := _MISSING.search(blocks.states, first, end)):
                start, stop = run.start(), min(run.end(), run.start() + MOST_BLOCKS // 2)
                if stop == end:
                    records = 1 + max(0, turn - self.turn + 1 - SHORT_LEAD)
                    most = min(max(records * (end - first), LEAST_BLOCKS), MOST_BLOCKS)
                    start, stop = blocks.with_neighbours(start, stop, most)
                blocks.states[start:stop] = COMING * (stop - start)
                return blocks, blocks.copy, start, stop
            want = heapq.heappop(self._wants)
            if not blocks.copy and (turn == NOW or turn >= self.turn):
                blocks.parked.append(want)
        return None

    def _work(self, request: tuple[Blocks, SparseCopy, int, int] | None) -> None:
        wake_gently()
        while request:
            blocks, copy, first, end = request
            try:
                copy.fill(first, end, blocks.read)
                state = PRESENT
            except Exception:  # the batch then reads the source itself, and tells what is wrong
                state = WANTED
            with self._changed:
                if blocks.copy is copy:
                    blocks.states[first:end] = state * (end - first)
                    blocks.failed_at = blocks.failed_at if state == PRESENT else time.monotonic()
                self._changed.notify_all()
                request = self._next() if self._workers <= self._most() else None
                self._workers -= not request
