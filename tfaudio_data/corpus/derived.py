"""Arrays that are computed from an index, such as its labels, kept in the cache and mapped from there."""

import json
import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from ..errors import warn
from .cache import cache_folder, digest
from .index import Index
from .pages import chunks

LAYOUT = 1  # raise it whenever the content of any entry changes
Arrays = dict[str, np.ndarray]


def rows_digest(index: Index) -> str:
    """The version alone stays the same when repaired audio is indexed again."""
    return digest([index.version, index["fingerprint"].tolist()])


def as_array(value: Any) -> np.ndarray:
    """What JSON can hold, to be stored beside arrays."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def as_value(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())


def _read(folder: Path) -> Arrays | None:
    with suppress(OSError, ValueError, EOFError):
        names = json.loads((folder / "names.json").read_bytes())
        return {name: np.load(folder / f"{name}.npy", mmap_mode="r") for name in names}
    return None


def _write(folder: Path, arrays: Arrays) -> None:
    partial = folder.with_suffix(".partial")
    try:
        partial.mkdir(exist_ok=True)
        for name, array in arrays.items():
            with open(partial / f"{name}.npy", "wb") as file:
                np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
                file.writelines(chunk.data for chunk in chunks(array))
        (partial / "names.json").write_text(json.dumps(list(arrays)))
        shutil.rmtree(folder, ignore_errors=True)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def derived(index: Index, recipe: Any, build: Callable[[], Arrays]) -> Arrays:
    """`recipe` is all that `build` depends on beside the index, as JSON. Of several processes, one builds."""
    if not index.version:
        return build()
    folder = cache_folder() / f"derived-{LAYOUT}" / digest([rows_digest(index), recipe])
    if arrays := _read(folder):
        return arrays
    with ExitStack() as stack:
        with suppress(OSError):  # writing will fail too, and say so
            folder.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(folder.with_suffix(".lock")))
        if arrays := _read(folder):
            return arrays
        arrays = build()
        try:
            _write(folder, arrays)
        except OSError as error:
            warn(f"{folder.parent}: labels cannot be cached ({error.strerror or error}). Set TFAUDIO_DATA_CACHE.")
        return _read(folder) or arrays
