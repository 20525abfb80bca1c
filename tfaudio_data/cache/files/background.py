"""Threads that do not keep the process alive, and that it does not end under."""

import _thread
import atexit
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from itertools import islice
from typing import TypeVar

from ...storage.failures import EXITING

EXIT_SECONDS = 10.0
T = TypeVar("T")
_RUNNING: set[threading.Event] = set()  # each is set when its thread ends
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_RUNNING.clear)


def in_background(work: Callable[[], None]) -> None:
    """`work` has to end soon after EXITING is set.

    `Thread.start` would wait until the thread runs. That takes a millisecond on busy cores, and callers hold a lock.
    """

    def run() -> None:
        try:
            work()
        finally:
            _RUNNING.discard(ended)
            ended.set()

    _RUNNING.add(ended := threading.Event())
    _thread.start_new_thread(run, ())


def wake_gently() -> None:
    """From now on this thread waits for a free core when it is woken.

    Else Linux gives it the core of the thread that woke it, which holds the GIL, and the training loop waits for both.
    """
    if sys.platform == "linux":
        with suppress(OSError):
            if os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def begun_early(items: Iterator[T]) -> Iterator[T]:
    """The same items, of which the first is made in the background from now on."""
    first: Future[list[T]] = Future()

    def begin() -> None:
        try:
            first.set_result(list(islice(items, 1)))
        except Exception as error:
            first.set_exception(error)

    def later() -> Iterator[T]:
        yield from first.result()
        yield from items

    in_background(begin)
    return later()


@atexit.register
def _end_background_work() -> None:
    """A thread that is inside TensorFlow when Python ends would abort the process."""
    EXITING.set()
    deadline = time.monotonic() + EXIT_SECONDS
    for ended in list(_RUNNING):
        ended.wait(max(0, deadline - time.monotonic()))
