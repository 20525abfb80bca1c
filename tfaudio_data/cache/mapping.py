"""Files of the cache as memory that stays as it is, whatever happens to them.

A large file is mapped, so that processes share it. Cutting a mapped file would kill them, so it is leased too: Linux
then holds up whoever opens it for writing, and meanwhile a thread here moves the mapping to a copy. Where there is no
lease, as on NFS, the file is read.
"""

import ctypes
import mmap
import os
import signal
import sys
import threading
import time
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

if sys.platform == "linux":
    import fcntl

MAP_FROM_BYTES = 1 << 22  # and a few from an eighth of that, as they then open sooner
MOST_MAPPED = 64  # each takes two descriptors
POLL_SECONDS = 0.1
_MAP_FIXED = 0x10
# It spares a fault for each page.
_AT_ONCE: dict[str, Any] = {"flags": mmap.MAP_PRIVATE | mmap.MAP_POPULATE} if hasattr(mmap, "MAP_POPULATE") else {}
_leased: "weakref.WeakKeyDictionary[mmap.mmap, int]" = weakref.WeakKeyDictionary()  # with their descriptors


def _lease(file: int) -> bool:
    with suppress(OSError):
        if sys.platform == "linux":
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # which, unlike SIGIO, is ignored
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            return True
    return False


def _move_to_copy(data: mmap.mmap) -> None:
    place = ctypes.c_void_p(np.frombuffer(data, np.uint8).ctypes.data), ctypes.c_size_t(len(data))
    with open(os.memfd_create("tfaudio_data"), "w+b") as copy:
        copy.write(data)
        copy.flush()
        ctypes.CDLL(None).mmap(*place, mmap.PROT_READ, mmap.MAP_SHARED | _MAP_FIXED, copy.fileno(), ctypes.c_int64(0))


def _watch(mapping: "weakref.ref[mmap.mmap]", file: int) -> None:
    with open(file, "rb"):
        while mapping() is not None and fcntl.fcntl(file, fcntl.F_GETLEASE) == fcntl.F_RDLCK:
            time.sleep(POLL_SECONDS)
        if (data := mapping()) is not None:
            _move_to_copy(data)
            del _leased[data]
            with suppress(OSError):
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)


def _guard(data: mmap.mmap, file: int) -> None:
    _leased[data] = file
    threading.Thread(target=_watch, args=(weakref.ref(data), file), daemon=True).start()


def _guard_in_fork() -> None:
    """The inherited leases are the parent's to give up."""
    for data, inherited in list(_leased.items()):
        _lease(file := os.open(f"/proc/self/fd/{inherited}", os.O_RDONLY))
        _guard(data, file)


def contents(path: Path) -> memoryview:
    """They start at a page. Raises OSError or, for a file that is empty or shrinks, ValueError."""
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        most = MOST_MAPPED if size >= MAP_FROM_BYTES else MOST_MAPPED // 8 * (size >= MAP_FROM_BYTES // 8)
        if len(_leased) < most and _lease(file.fileno()):
            _guard(data := mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ), os.dup(file.fileno()))
        elif not size or file.readinto(data := mmap.mmap(-1, size, **_AT_ONCE)) != size:
            raise ValueError(f"{path} is cut short")
    return memoryview(data).toreadonly()


if sys.platform == "linux":
    os.register_at_fork(after_in_child=_guard_in_fork)
