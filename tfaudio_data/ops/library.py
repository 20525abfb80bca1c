"""Loads the native ops."""

import ctypes
import os
import warnings
from functools import cache
from typing import Any, NamedTuple

import tensorflow as tf

from ..audio.libraries import built_path, connect

STAGES = ("reading", "decoding", "resampling", "augmenting", "features", "padding")

# The package's graph code is written for tracing as it is. AutoGraph would only add seconds to the start.
traced = tf.autograph.experimental.do_not_convert


class Library(NamedTuple):
    ops: Any
    symbols: ctypes.CDLL

    def stage_seconds(self) -> dict[str, float]:
        """Spent in the load op since the process started, summed over threads."""
        counters = (ctypes.c_int64 * len(STAGES)).in_dll(self.symbols, "tfaudio_stage_nanoseconds")
        return {stage: nanoseconds / 1e9 for stage, nanoseconds in zip(STAGES, counters, strict=True)}


@cache
def native() -> Library | None:
    """None where the ops were not built, or do not fit this TensorFlow."""
    path = built_path("tfaudio_data.ops._kernels")
    if path is None:
        return None
    ops = tf.load_op_library(path)
    return Library(ops, connect(path)) if hasattr(ops, "tfaudio_load_features") else None


def native_here() -> Library | None:
    """None also inside a function that XLA compiles, which cannot hold the native ops."""
    return None if tf.__internal__.get_enclosing_xla_context() else native()


def fail(message: tf.Tensor) -> Any:
    """An op that raises the message. The stock one puts backslashes before quotes."""
    library = native()
    return library.ops.tfaudio_fail(message) if library else tf.raw_ops.Assert(condition=False, data=[message])


@cache
def warn_of_fallback() -> None:
    if os.environ.get("TFAUDIO_DATA_NATIVE") == "0":
        remedy = "TFAUDIO_DATA_NATIVE=0 turns them off."
    elif built_path("tfaudio_data.ops._kernels"):
        remedy = f"They were built, but do not find the C API of TensorFlow {tf.__version__} on this system."
    else:
        remedy = (
            "They were not built. Reinstall the package with pip's --no-cache-dir and --verbose, "
            "which shows why; it needs a C compiler, GCC or Clang."
        )
    warnings.warn(
        f"The native ops of tfaudio_data are not available, so the slower soundfile decoder is used. {remedy}",
        RuntimeWarning,
        stacklevel=5,
    )
