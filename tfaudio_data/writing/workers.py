"""Work on all cores. Threads do, as the codecs, the resampler and the front ends release the GIL."""

import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from tqdm import tqdm

AHEAD = 8  # calls per thread
In = TypeVar("In")
Out = TypeVar("Out")


def in_order(function: Callable[[In], Out], values: Iterable[In], threads: int) -> Generator[Out, None, None]:
    """Like `Executor.map`, but only a few calls ahead of the caller, so that results do not pile up."""
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Out]] = deque()
    try:
        for value in values:
            pending.append(pool.submit(function, value))
            if len(pending) > AHEAD * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def progress_bar(title: str, total: int | None, show: bool = True) -> tqdm:
    """A log file gets a line only now and then."""
    interval = 0.2 if sys.stderr.isatty() else 5
    return tqdm(total=total, desc=title, unit=" utterances", mininterval=interval, disable=not show)
