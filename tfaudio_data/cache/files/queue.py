"""The files that one pipeline wants in the file cache: copied by threads in order, and kept while wanted."""

import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

from ... import storage
from ...storage.failures import EXITING
from ...storage.sums import EXPECTED
from .background import in_background
from .cache import LOCAL_THREADS, POLL_SECONDS, Busy, FileCache, SourceError
from .copies import Copy, SparseCopy
from .filler import NOW, Blocks, Filler
from .reads import Need, Range
from .space import NoRoom

PATIENCE_SECONDS = 10.0  # after which batches no longer wait for copies that they can do without
PAUSE_SECONDS = 1.0  # after a failure, unless a file is given up sooner


@dataclass(eq=False)
class File:
    need: Need
    may_copy: bool  # or only be looked up
    turn: int = 0  # of an archive, among those that were to be copied
    holders: int = 0
    loads: int = 0  # batches that are reading the copy
    copy: Copy | None = None
    working: bool = False
    refused: bool = False  # nothing waits for it
    error: OSError | None = None
    busy_since: float | None = None  # in another process
    due: float = 0.0
    blocks: Blocks | None = None  # of a shard at a URL, unless its copy is a whole one


def _holds(file: File, ranges: list[Range]) -> bool:
    return not file.blocks or (file.blocks.copy is file.copy and all(file.blocks.has(*each) for each in ranges))


class CopyQueue:
    """Threads run only while there is work. `changed` guards all state."""

    def __init__(self, cache: FileCache, window: int, *, is_remote: bool) -> None:
        self.cache, self.changed = cache, threading.Condition()
        self._threads = cache.threads or (storage.REQUESTS if is_remote else LOCAL_THREADS)
        self._default = FileCache()
        self.filler = Filler(self.changed, self._threads)
        self.files: dict[Need, File] = {}
        self._urgent: dict[File, None] = {}
        self._ahead: dict[File, None] = {}
        self._window, self._turns, self._workers = window, 0, 0
        self._paused_until = 0.0
        self._failure: OSError | None = None  # of the last copy
        self._behind_since: float | None = None
        self._resting = False

    def hold(self, need: Need, *, may_copy: bool) -> File:
        with self.changed:
            if not (file := self.files.get(need)):
                file = self.files[need] = File(need, may_copy)
                self._ahead[file] = None
                if need.version and storage.is_remote(need.path):
                    file.blocks = Blocks(need.path, need.version)
            elif may_copy and not file.may_copy:
                file.may_copy = True
                if file.refused and not file.working:
                    file.refused, self._ahead[file] = False, None
            if may_copy and need.version:
                file.turn = self._turns = self._turns + 1
            file.holders += 1
            return file

    def drop(self, files: Iterable[File]) -> None:
        with self.changed:
            for file in files:
                file.holders -= 1
                if not file.holders and not file.working:
                    self._forget(file)

    def _forget(self, file: File) -> None:
        del self.files[file.need]
        self._dequeue(file)
        self._let_go(file)

    def _dequeue(self, file: File) -> None:
        self._urgent.pop(file, None)
        self._ahead.pop(file, None)

    def _let_go(self, file: File) -> None:
        if file.copy:
            file.copy.release()
            self._attach(file, None)
            self._paused_until = 0.0

    def _attach(self, file: File, copy: Copy | None) -> None:
        file.copy = copy
        if file.blocks and isinstance(copy, SparseCopy | None):
            self.filler.attach(file.blocks, copy)
            self.filler.run()
        else:
            file.blocks = None

    def check_again(self) -> None:
        """Leaves the copies to anyone's eviction until their sources have been looked at anew."""
        with self.changed:
            idle = [file for file in self.files.values() if not file.loads and not file.working]
            idle.sort(key=lambda file: file.turn)
            for file in idle:
                self._let_go(file)
                file.refused = False
            self._ahead = dict.fromkeys(file for file in idle if file not in self._urgent)

    def rest(self) -> None:
        """Ends the copies that are due, and then keeps no file from eviction until the next load."""
        with self.changed:
            self._resting = True
            if not self._workers:
                self.check_again()

    def run(self) -> None:
        with self.changed:
            # An urgent file does not wait for the end of copies that are not.
            most = self._threads * (2 if self._urgent else 1)
            waiting = 0 if self._paused() else len(self._urgent) + len(self._ahead)
            for _ in range(min(most - self._workers, waiting)):
                self._workers += 1
                in_background(self._work)
            self.filler.run()

    def _paused(self) -> bool:
        return time.monotonic() < self._paused_until or EXITING.is_set()

    def _next(self) -> File | None:
        if self._paused():
            return None
        now = time.monotonic()
        files = chain(self._urgent, self._ahead if self._workers <= self._threads else ())
        return next((file for file in files if file.due <= now), None)

    def _work(self) -> None:
        while True:
            with self.changed:
                if not (file := self._next()):
                    self._workers -= 1
                    if self._resting:
                        self.rest()
                    return
                was_urgent, file.working = file in self._urgent, True
                self._dequeue(file)
            outcome: Copy | OSError | None = None
            try:
                outcome = self._get(file.need, file.may_copy)
            except OSError as error:
                outcome = error.with_traceback(None)
            except storage.StorageError as error:  # reading the source reports it
                outcome = SourceError(0, str(error))
            finally:
                with self.changed:
                    self._settle(file, outcome, was_urgent)
                    self.changed.notify_all()

    def _find(self, path: str, version: storage.Version) -> Copy | None:
        if not storage.is_remote(path):
            return self.cache.find(path, version)
        # A whole copy was checked against no shipped index. What a scan downloads is in the default cache.
        whole = None if path in EXPECTED else self.cache.find(path, version) or self._default.find(path, version)
        return whole or self.cache.find_sparse(path, version)

    def _get(self, need: Need, may_copy: bool) -> Copy | None:
        path, is_remote = need.path, storage.is_remote(need.path)
        copy, version = self._find(path, need.version) if need.version else None, need.version
        # What comes from a URL tells its version itself.
        if copy or not is_remote or (not version and self.cache.may_have(path)):
            try:
                version = storage.version(path)
            except (OSError, storage.StorageError) as error:
                if copy and not getattr(error, "is_refusal", False):
                    return copy  # of what was indexed, so it serves while the storage is away
                raise SourceError(getattr(error, "errno", 0), getattr(error, "strerror", str(error))) from None
        if need.version not in (None, version):
            return None  # reading the source reports it
        if copy or not may_copy:
            return copy or (version and self._find(path, version))
        if is_remote and need.version and self._serves_ranges(path):
            return self.cache.fetch_sparse(path, need.version)
        return self.cache.fetch(path, version, EXITING)

    def _serves_ranges(self, url: str) -> bool:
        try:
            return storage.serves_ranges(url)
        except OSError as error:
            raise SourceError(error.errno, error.strerror) from None

    def _settle(self, file: File, outcome: Copy | OSError | None, was_urgent: bool) -> None:
        file.working, now = False, time.monotonic()
        if isinstance(outcome, Copy):
            file.refused, file.error, file.busy_since, self._failure = False, None, None, None
            self._attach(file, outcome)
        elif isinstance(outcome, Busy):
            file.busy_since, file.due = file.busy_since or now, now + POLL_SECONDS
            self._requeue(file, was_urgent)
        else:
            final = isinstance(outcome, SourceError | None) or (isinstance(outcome, NoRoom) and not outcome.for_now)
            file.refused, file.error = final or file.loads > 0, outcome
            if not final and isinstance(outcome, NoRoom) and self._make_way(file):
                file.refused = False
                self._requeue(file, was_urgent)
            elif not final:  # the files after it would fail as well, or take its room
                self._failure, self._paused_until = outcome, now + PAUSE_SECONDS
                self._requeue(file, was_urgent)
        if not file.holders:
            self._forget(file)

    def _make_way(self, file: File) -> bool:
        """Gives up an archive of an earlier window, which stays only for the few rows that rare buckets hold."""
        past = file.turn - 2 * self._window
        spent = [old for old in self.files.values() if old.copy and old.need.version and not old.loads]
        old = min((old for old in spent if old.turn <= past), key=lambda old: old.holders, default=None)
        if old:
            self._let_go(old)
            old.may_copy, old.refused = False, True
        return bool(old)

    def _requeue(self, file: File, urgent: bool) -> None:
        if urgent:
            self._urgent[file] = None
        else:
            self._ahead = {file: None} | self._ahead

    def _is_awaited(self, file: File) -> bool:
        if file.copy or file.refused or (self._paused() and not file.working):
            return False
        # To read a whole file from the source would take as long as its copy, and so may any read of a URL.
        is_worth_it = file.need.whole or storage.is_remote(file.need.path)
        since = file.busy_since if is_worth_it and not self._failure else self._behind_since
        return since is None or time.monotonic() < since + PATIENCE_SECONDS

    def begin_load(self, needs: Sequence[Need]) -> list[File]:
        """Waits for the copies that are worth it. They stay until `end_load` is given the files."""
        with self.changed:
            self._resting = False
            files = [self.hold(need, may_copy=need not in self.files) for need in needs]
            for file in files:
                if file.copy and not file.copy.is_sound():  # it was deleted or cut
                    self._let_go(file)
                    file.may_copy = True
                file.loads += 1
                if not (file.copy or file.working or file.refused):
                    self._ahead.pop(file, None)
                    self._urgent[file] = None
            pending = any(not (file.copy or file.refused) for file in files)
            self._behind_since = (self._behind_since or time.monotonic()) if pending else None
            self.run()
            while any(map(self._is_awaited, files)) and not EXITING.is_set():
                self.changed.wait(POLL_SECONDS)
                self.run()
            for file in files:
                if not (file.copy or file.working or file.refused) and self._paused():
                    file.error = self._failure
                    self._look_up(file)
            return files

    def _look_up(self, file: File) -> None:
        """An archive that is in the cache already needs no room."""
        with suppress(OSError):
            if file.need.version and (copy := self._find(file.need.path, file.need.version)):
                self._attach(file, copy)
                self._dequeue(file)

    def copies_with(self, rows: Sequence[tuple[File | None, list[Range]]]) -> list[Copy | None]:
        """For each row of a load, the copy that holds its ranges. Waits for those that a sparse copy lacks."""
        with self.changed:
            lacking = [(file.blocks, *each) for file, ranges in rows if file and file.blocks for each in ranges]
            asked: dict[Blocks, Copy | None] = {}
            while not EXITING.is_set():
                lacking = [each for each in lacking if each[0].is_filled and not each[0].has(*each[1:])]
                if not lacking:
                    break
                for blocks, offset, size in lacking:
                    if asked.get(blocks) is not blocks.copy:
                        self.filler.want(blocks, offset, size, NOW)
                asked = {blocks: blocks.copy for blocks, *_ in lacking}
                self.filler.run()
                if not self.changed.wait(PAUSE_SECONDS / 2):
                    asked.clear()
            return [file.copy if file and _holds(file, ranges) else None for file, ranges in rows]

    def end_load(self, files: Sequence[File]) -> None:
        with self.changed:
            for file in files:
                file.loads -= 1
            self.drop(files)
