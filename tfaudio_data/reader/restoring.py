"""Reading converted copies, which may be deleted or cut at any moment. A row that fails in one is read again."""

import atexit
import ctypes
import os
import weakref
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import tensorflow as tf

from ..cache.converted import ATTEMPTS, CONVERTED, ConvertedCopy, Held, check_limit
from ..ops.library import Library, native
from ..ops.load import Features, Load, Request
from .mapped import restore_columns

_in_use: "weakref.WeakSet[Copies]" = weakref.WeakSet()


def _state(path: bytes) -> int:
    """Of the copy, once it is whole. It is above 0 for any copy that is in use."""
    found = (copies.by_path.get(os.fsdecode(path)) for copies in list(_in_use))
    return 1 + copy.ensure() % 2**40 if (copy := next(filter(None, found), None)) else 0


@ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p, ctypes.c_void_p, ctypes.c_size_t)
def _answer(path: bytes, message: int, capacity: int) -> int:
    try:
        return _state(path)
    except Exception as error:  # the op raises it
        text = (str(error) or repr(error)).encode(errors="replace")[: capacity - 1] + b"\0"
        ctypes.memmove(message, text, len(text))
        return 0


@cache
def _answering() -> Library | None:
    if library := native():
        library.symbols.tfaudio_use_restore(_answer)
        atexit.register(library.symbols.tfaudio_use_restore, None)
    return library


def restore_all() -> None:
    """Makes whole all that this process's graphs name in the cache, for other processes that are to run them."""
    restore_columns()
    for copies in list(_in_use):
        for copy in copies.by_path.values():
            copy.ensure()


class Copies:
    """While it lives, they are not evicted, and graphs in this process get them back."""

    def __init__(self, copies: Iterable[ConvertedCopy]) -> None:
        self.by_path = {copy.path: copy for copy in copies}
        check_limit(self.by_path.values())
        self._held, self._folder = Held(self.by_path), os.fsencode(CONVERTED.folder) + b"/"
        _in_use.add(self)

    def restore(self, paths: tf.Tensor, sizes: tf.Tensor, wanted: Any = True) -> tf.Tensor:
        """Makes whole the copies among the `wanted` paths. Gives a number that changes with them; 0 for none."""
        rows = tf.where(wanted & tf.equal(tf.strings.substr(paths, 0, len(self._folder)), self._folder))[:, 0]
        paths, sizes = tf.gather(paths, rows), tf.gather(sizes, rows)
        if library := _answering():
            return tf.ensure_shape(library.ops.tfaudio_restore(paths, sizes), [])
        return tf.ensure_shape(
            tf.numpy_function(lambda names: np.int64(sum(map(_state, names))), [paths], tf.int64), []
        )

    def load(self, load: Load, request: Request, features: Features | None) -> tuple[tf.Tensor, tf.Tensor]:
        """Until the rows that fail have done so in copies that were whole all the while."""

        def attempt(_: Any, state: Any, *__: Any) -> tuple[Any, ...]:
            values, errors = load(request, features)
            return state, self.restore(request.paths, request.records["file_size"], errors != ""), values, errors

        shapes = [tf.TensorShape(shape) for shape in ([], [], None, [None])]
        values, errors = tf.while_loop(
            lambda before, state, *_: tf.not_equal(state, 0) & tf.not_equal(state, before),
            attempt,
            (np.int64(0), np.int64(-1), tf.zeros([0]), tf.zeros([0], tf.string)),
            tuple(shapes),
            maximum_iterations=ATTEMPTS,
        )[2:]
        return tf.ensure_shape(values, [None] * (3 if features else 2)), errors
