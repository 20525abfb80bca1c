"""Threads that do not keep the process alive, and that it does not end under."""

import atexit
import threading
import time
from collections.abc import Callable

from ...storage.failures import EXITING

EXIT_SECONDS = 10.0


def in_background(work: Callable[[], None]) -> None:
    """`work` has to end soon after EXITING is set."""
    threading.Thread(target=work, name=__name__, daemon=True).start()


@atexit.register
def _end_background_work() -> None:
    """A thread that is inside TensorFlow when Python ends would abort the process."""
    EXITING.set()
    deadline = time.monotonic() + EXIT_SECONDS
    for thread in threading.enumerate():
        if thread.name == __name__:
            thread.join(max(0, deadline - time.monotonic()))
