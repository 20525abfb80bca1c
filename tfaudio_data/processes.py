"""Worker processes, and forks of this one."""

import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import loky

_forked_from_tensorflow = False


def _start_worker(parent: int, then: Callable[..., object] | None, *arguments: Any) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    if then:
        then(*arguments)


def worker_pool(
    workers: int, initializer: Callable[..., object] | None = None, initargs: tuple[Any, ...] = (), **options: Any
) -> loky.ProcessPoolExecutor:
    """Its processes end with this one, however that ends. They neither fork its threads nor run its script again."""
    arguments = (os.getpid(), initializer, *initargs)
    return loky.ProcessPoolExecutor(workers, initializer=_start_worker, initargs=arguments, **options)


def refuse_in_fork() -> None:
    """For what runs a graph. A fork has none of TensorFlow's threads, and would hang or abort."""
    if _forked_from_tensorflow:
        raise RuntimeError(
            "This process was forked after TensorFlow had started, which TensorFlow does not survive. Start it with "
            'multiprocessing.get_context("spawn"), or load the batches in the parent: a Pipeline uses all cores.'
        )


def _note_fork() -> None:
    global _forked_from_tensorflow
    context = getattr(sys.modules.get("tensorflow.python.eager.context"), "_context", None)
    _forked_from_tensorflow = getattr(context, "_context_handle", None) is not None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
