"""Many requests at a time, and fewer of them."""

import contextvars
import errno
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
REQUESTS = 64  # that are worth having under way at a time
MERGED_BYTES = 1 << 20  # beyond this, several connections are faster than one


def in_parallel(work: Callable[[T], R], items: Iterable[T], most: int = REQUESTS) -> Iterator[R]:
    """As `map`, with at most `most` items begun and not yet taken. They see the caller's `storage_options`."""
    threads, pending = ThreadPoolExecutor(most), deque[Future[R]]()
    try:
        for item in items:
            try:
                pending.append(threads.submit(contextvars.copy_context().run, work, item))
            except RuntimeError as error:  # Python is ending
                raise OSError(errno.ECANCELED, str(error)) from None
            if len(pending) >= most:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def merged(ranges: Iterable[tuple[int, int]], gap_bytes: int, most_bytes: int = MERGED_BYTES) -> list[tuple[int, int]]:
    """Ranges of (offset, size) that hold each of the given ones whole, joined over small gaps.

    >>> merged([(30, 5), (0, 10), (12, 8)], gap_bytes=2)
    [(0, 20), (30, 5)]
    """
    joined: list[tuple[int, int]] = []
    for offset, size in sorted(ranges):
        start, held = joined[-1] if joined else (0, 0)
        if joined and offset <= start + held + gap_bytes and offset + size - start <= max(most_bytes, held):
            joined[-1] = (start, max(held, offset + size - start))
        else:
            joined.append((offset, size))
    return joined
