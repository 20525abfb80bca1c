"""Threads that do not keep the process alive, and that it does not end under."""

import atexit
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from itertools import islice
from typing import TypeVar

from ...storage.failures import EXITING

EXIT_SECONDS = 10.0
T = TypeVar("T")


def in_background(work: Callable[[], None]) -> None:
    """`work` has to end soon after EXITING is set."""
    threading.Thread(target=work, name=__name__, daemon=True).start()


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
    for thread in threading.enumerate():
        if thread.name == __name__:
            thread.join(max(0, deadline - time.monotonic()))
