"""Keeps the files of a pipeline's next batches in the file cache.

The order of the batches is known without any audio, so a scout runs through it ahead of the training, into
the next epoch. A file is wanted from when the scout first meets it until its last batch has been loaded.
That covers ranks, sub-epochs, filters and resumed epochs alike. Batches never depend on the scout: one that
comes unannounced asks for its files itself.
"""

import os
import time
from collections import deque
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from ... import storage
from ...errors import warn
from ...storage.failures import EXITING
from ..folders import cache_folder
from .background import in_background
from .cache import FileCache, SourceError
from .copies import Copy
from .queue import CopyQueue, File
from .reads import Need, Places, Range, Reads

# The scout stays a window of archives ahead, or so many loose files, within the two further bounds.
LOOSE_FILES_AHEAD, MOST_FILES, MOST_ROWS_AHEAD = 2048, 8192, 1 << 21
MOST_RANGES_AHEAD = 1 << 16
NEXT_EPOCH_SHARE, NEXT_EPOCH_BATCHES = 1 / 32, 32  # fetched from URLs before it is known that the epoch will come
MOST_REMEMBERED = 1 << 18
IDLE_SECONDS = 60.0  # without a batch, after which files are no longer kept from eviction


class Planned(NamedTuple):
    """A batch to come."""

    epoch: int
    name: bytes  # tells it from the others of its epoch
    rows: list[tuple[Need, list[Range]]]
    is_last: bool  # of its epoch


class _Scouted(NamedTuple):
    epoch: int
    name: bytes
    files: list[File]
    is_last: bool
    turn: int
    news: float  # the share of the allowed lead that its new files take


class _Load(NamedTuple):
    files: list[File]
    reads: Reads
    began: float
    is_repeat: bool


class Stager:
    def __init__(
        self, cache: FileCache, *, copies_local: bool, copies_remote: bool, window: int, is_remote: bool
    ) -> None:
        """`is_remote` says whether the corpus has files at URLs."""
        self._is_remote, self._turns, self._steps, self._into_next = is_remote, count(1), 0, 0
        self._copies_local, self._copies_remote, self._window = copies_local, copies_remote, max(window, 2)
        self._queue = CopyQueue(cache, self._window, is_remote=is_remote)
        self._lock = self._queue.changed
        self._own_folder = os.path.join(cache_folder(), "")
        self._plan: Iterator[Planned] | None = None
        self._scouting: Iterator[Planned] | None = None  # the plan that a thread is following
        self._scouted: deque[_Scouted] = deque()
        self._lead, self._rows_ahead, self._overtaken, self._epoch = 0.0, 0, 0, 0
        self._unscouted: set[File] = set()  # archives that were read before the scout came to them
        self._loads: dict[int, _Load] = {}
        self._tickets = count()
        self._met: set[int] = set()
        self._active_at = 0.0
        self._watching = self._warned = self._retired = False

    def needs(self, places: Places) -> list[Need | None]:
        """For each row; None for one that is read as it is."""
        columns = (places.paths, places.file_size, places.file_mtime_ns, (places.size < 0) & (places.start < 0))
        rows = list(zip(*(column.tolist() for column in columns), strict=True))
        distinct = {row: self._need(*row) for row in set(rows)}
        return [distinct[row] for row in rows]

    def _need(self, path: bytes, size: int, mtime_ns: int, whole: bool) -> Need | None:
        name = os.fsdecode(path)
        if storage.is_remote(name) or (name and self._copies_local and not name.startswith(self._own_folder)):
            return Need(name, storage.Version(size, mtime_ns) if size >= 0 and mtime_ns != -1 else None, whole)
        return None

    def follow(self, plan: Iterator[Planned] | None, epoch: int, first_name: bytes = b"") -> None:
        """The batches from now on. The scout is on them already if one epoch follows another."""
        with self._lock:
            if not (plan and self._scouted and self._scouted[0][:2] == (epoch, first_name)):
                while self._scouted:
                    self._pass()
                self._drop_unscouted()
                self._queue.filler.forget_plans()
                self._plan, self._overtaken = plan if self._copies_remote else None, 0
                self._met.clear()
                self._steps = self._into_next = 0
            self._epoch = epoch
            self._queue.check_again()
            self._scout_on()

    def _has_lead(self) -> bool:
        if not self._scouted:
            return False
        lead = self._lead - self._scouted[0].news  # which is due now
        enough = lead > 0.999 or self._rows_ahead >= MOST_ROWS_AHEAD or len(self._queue.files) >= MOST_FILES
        if (last := self._scouted[-1]).epoch > self._epoch:
            most = min(2 + self._steps * NEXT_EPOCH_SHARE, NEXT_EPOCH_BATCHES)
            enough = enough or last.is_last or (self._is_remote and self._into_next >= most)
        return enough or len(self._queue.filler) >= MOST_RANGES_AHEAD

    def _scout_on(self) -> None:
        if self._plan and self._scouting is not self._plan and not self._has_lead():
            plan = self._scouting = self._plan
            in_background(lambda: self._scout(plan))

    def _scout(self, plan: Iterator[Planned]) -> None:
        for batch in plan:
            with self._lock:
                if plan is not self._plan or EXITING.is_set():
                    return
                self._add(batch)
                if self._has_lead():
                    self._scouting = None
                    self._drop_unscouted()
                    return

    def _drop_unscouted(self) -> None:
        self._queue.drop(self._unscouted)
        self._unscouted.clear()

    def _add(self, batch: Planned) -> None:
        if self._overtaken:
            self._overtaken -= 1
            self._epoch = batch.epoch
            if batch.is_last and not self._overtaken:
                self._queue.rest()
        else:
            files, news, turn = {}, 0.0, next(self._turns)
            for need in dict.fromkeys(need for need, _ in batch.rows):
                # A rare bucket can hold a row for long. A file that was evicted by then is not copied again for it.
                is_first = need.whole or hash(need) not in self._met
                if is_first and (need.version or need not in self._queue.files):
                    news += 1 / (self._window if need.version else LOOSE_FILES_AHEAD)
                files[need] = self._queue.hold(need, may_copy=is_first)
            self._met.update(hash(need) for need in files if not need.whole)
            for need, ranges in batch.rows:
                if blocks := files[need].blocks:
                    for offset, size in ranges:
                        self._queue.filler.want(blocks, offset, size, turn)
            self._scouted.append(_Scouted(batch.epoch, batch.name, list(files.values()), batch.is_last, turn, news))
            self._lead, self._rows_ahead = self._lead + news, self._rows_ahead + len(files)
            self._queue.run()
        self._into_next += 1
        if batch.is_last:
            self._steps, self._into_next = self._into_next, 0
        if batch.is_last or len(self._met) > MOST_REMEMBERED:
            self._met.clear()

    def _pass(self) -> _Scouted:
        batch = self._scouted.popleft()
        self._lead, self._rows_ahead = self._lead - batch.news, self._rows_ahead - len(batch.files)
        self._queue.drop(batch.files)
        self._queue.filler.turn = batch.turn
        return batch

    def _warn_of_failure(self, files: list[File]) -> None:
        for file in files:
            if not (file.copy or self._warned) and (error := file.error) and not isinstance(error, SourceError):
                self._warned = True
                failure = self._queue.cache.failure(file.need.path, error)
                warn(f"{failure} What is not in the cache is read from its source.")

    def begin(self, places: Places, *, is_repeat: bool) -> tuple[int, Reads]:
        """A ticket for `end`, and where to read a batch from until then. Filler rows have an empty path.

        A batch that is repeated is read from its sources. Raises StorageError.
        """
        needs = self.needs(places)
        distinct = [need for need in dict.fromkeys(needs) if need and self._copies_remote and not is_repeat]
        files = self._queue.begin_load(distinct) if distinct else []
        try:
            self._warn_of_failure(files)
            by_need: dict[Need | None, File] = dict(zip(distinct, files, strict=True))
            copies: list[Copy | None] = self._queue.copies_with(
                list(zip(map(by_need.get, needs), places.ranges(), strict=True))
            )
            reads = Reads(places, needs, copies)
        except BaseException:
            self._queue.end_load(files)
            raise
        with self._lock:
            ticket, self._active_at = next(self._tickets), time.monotonic()
            self._loads[ticket] = _Load(files, reads, self._active_at, is_repeat)
            if not self._watching:
                self._watching = True
                in_background(self._watch)
        return ticket, reads

    def _close(self, ticket: int) -> None:
        if load := self._loads.pop(ticket, None):
            load.reads.close()
            self._queue.end_load(load.files)

    def end(self, ticket: int, failed: np.ndarray) -> bool:
        """Given which rows failed. Returns whether the batch has to be repeated."""
        if (load := self._loads.get(ticket)) and load.is_repeat:
            with self._lock:
                self._close(ticket)
            return False
        is_doubtful = load.reads.is_doubtful(failed) if load else bool(failed.any())
        self._go_on(ticket)
        return is_doubtful

    def _go_on(self, ticket: int) -> None:
        with self._lock:
            if self._plan and not self._scouted and (load := self._loads.get(ticket)):
                archives = [file for file in load.files if file.need.version and file not in self._unscouted]
                self._unscouted.update(self._queue.hold(file.need, may_copy=False) for file in archives)
            self._close(ticket)
            self._active_at = time.monotonic()
            if not self._scouted:
                self._overtaken += 1
                self._scout_on()
                return
            batch = self._pass()
            if batch.epoch != self._epoch:
                self._epoch = batch.epoch
                self._queue.check_again()
            self._scout_on()
            self._queue.run()
            if batch.is_last:  # there may be no further epoch
                self._queue.rest()

    def _watch(self) -> None:
        """An iterator that is dropped tells nobody, and the loads that it had begun never end."""
        while not EXITING.wait(IDLE_SECONDS / 4):
            with self._lock:
                long_ago = time.monotonic() - IDLE_SECONDS
                for ticket in [ticket for ticket, load in self._loads.items() if load.began < long_ago]:
                    self._close(ticket)
                if self._active_at < long_ago:
                    self._watching = False
                    self._rest()
                    return

    def retire(self) -> None:
        """The pipeline is gone. Its last iterator may still run, so the plan is kept until that is idle."""
        in_background(self._retire)  # the garbage collector may have interrupted a thread that has the lock

    def _retire(self) -> None:
        with self._lock:
            self._retired = True
            self._rest()

    def _rest(self) -> None:
        if self._retired and not self._watching:
            self.follow(None, self._epoch)
        self._queue.rest()
