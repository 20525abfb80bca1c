"""The files that one pipeline wants in the file cache: copied by threads in order, and kept while wanted."""

import atexit
import os
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from ... import storage
from .cache import POLL_SECONDS, Busy, Copy, FileCache, SourceError
from .space import NoRoom

PATIENCE_SECONDS = 10.0  # after which batches no longer wait for copies that they can do without
PAUSE_SECONDS = 1.0  # after a failure, unless a file is given up sooner
EXITING = threading.Event()


def in_background(work: Callable[[], None]) -> None:
    """`work` has to end soon after EXITING is set."""
    threading.Thread(target=work, name=__name__, daemon=True).start()


@atexit.register
def _end_background_work() -> None:
    """A thread that is inside TensorFlow when Python ends would abort the process."""
    EXITING.set()
    deadline = time.monotonic() + PATIENCE_SECONDS
    for thread in threading.enumerate():
        if thread.name == __name__:
            thread.join(max(0, deadline - time.monotonic()))


class Need(NamedTuple):
    """What a row needs of a file."""

    path: str
    version: storage.Version | None  # that was indexed; None for a loose file, which is taken as it is
    whole: bool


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


class CopyQueue:
    """Threads run only while there is work. `changed` guards all state."""

    def __init__(self, cache: FileCache, window: int) -> None:
        self.cache, self.changed = cache, threading.Condition()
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
            file.copy, self._paused_until = None, 0.0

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
            most = self.cache.threads * (2 if self._urgent else 1)
            waiting = 0 if self._paused() else len(self._urgent) + len(self._ahead)
            for _ in range(min(most - self._workers, waiting)):
                self._workers += 1
                in_background(self._work)

    def _paused(self) -> bool:
        return time.monotonic() < self._paused_until or EXITING.is_set()

    def _next(self) -> File | None:
        if self._paused():
            return None
        now = time.monotonic()
        files = chain(self._urgent, self._ahead if self._workers <= self.cache.threads else ())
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
            finally:
                with self.changed:
                    self._settle(file, outcome, was_urgent)
                    self.changed.notify_all()

    def _get(self, need: Need, may_copy: bool) -> Copy | None:
        try:
            version = storage.version(need.path)
        except OSError as error:
            if need.version and (copy := self.cache.find(need.path, need.version)):
                return copy  # of what was indexed, so it serves while the storage is away
            raise SourceError(error.errno, error.strerror) from None
        if need.version not in (None, version):
            return None  # reading the source reports it
        return self.cache.fetch(need.path, version, EXITING) if may_copy else self.cache.find(need.path, version)

    def _settle(self, file: File, outcome: Copy | OSError | None, was_urgent: bool) -> None:
        file.working, now = False, time.monotonic()
        if isinstance(outcome, Copy):
            file.copy, file.refused, file.error, file.busy_since, self._failure = outcome, False, None, None, None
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
        # To read a whole file from the source would take as long as its copy.
        since = file.busy_since if file.need.whole and not self._failure else self._behind_since
        return since is None or time.monotonic() < since + PATIENCE_SECONDS

    def begin_load(self, needs: Sequence[Need]) -> tuple[list[File], list[Copy | None]]:
        """Waits for the copies that are worth it. They stay until `end_load` is given the files."""
        with self.changed:
            self._resting = False
            files = [self.hold(need, may_copy=need not in self.files) for need in needs]
            for file in files:
                if file.copy and not os.path.exists(file.copy.path):  # the cache was deleted
                    self._let_go(file)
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
            return files, [file.copy for file in files]

    def _look_up(self, file: File) -> None:
        """An archive that is in the cache already needs no room."""
        with suppress(OSError):
            if file.need.version and (copy := self.cache.find(file.need.path, file.need.version)):
                file.copy = copy
                self._dequeue(file)

    def end_load(self, files: Sequence[File]) -> None:
        with self.changed:
            for file in files:
                file.loads -= 1
            self.drop(files)
