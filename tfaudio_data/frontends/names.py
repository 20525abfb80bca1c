"""Front ends by name. Importing this does not import TensorFlow."""

import inspect
import os
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from .json_files import read_object

if TYPE_CHECKING:
    from .base import FrontEnd

# The module, the class and the arguments that the name stands for.
_READY: dict[str, tuple[str, str, dict[str, Any]]] = {
    "logmel": ("logmel", "LogMel", {}),
    "mfcc": ("mfcc", "MFCC", {}),
    "kaldi_fbank": ("kaldi", "KaldiFbank", {}),
    "whisper": ("whisper", "WhisperLogMel", {}),
    "whisper128": ("whisper", "WhisperLogMel", {"num_bins": 128}),
    "returnn_logmel": ("returnn", "ReturnnLogMel", {}),
    "spectrogram": ("spectrogram", "Spectrogram", {}),
    "signal_logmel": ("signal_logmel", "SignalLogMel", {}),
    "hifigan": ("hifigan", "HifiganMel", {}),
    "waveform": ("waveform", "Waveform", {}),
}
NAMES = tuple(_READY)


def _build(name: Any = None, **options: Any) -> "FrontEnd":
    if own := options.get("class"):
        raise ValueError(
            f"These settings are of {own}, which is code of your own, so they cannot build it. Pass the object itself."
        )
    known = _READY.get(name.strip().lower().replace("-", "_")) if isinstance(name, str) else None
    if known is None:
        raise ValueError(
            f"A front end's name must be one of {', '.join(NAMES)}, or the path of a .json file, but is {name!r}."
        )
    module, class_name, defaults = known
    build = getattr(import_module(f".{module}", __package__), class_name)
    accepted = inspect.signature(build).parameters
    if unknown := [option for option in options if option not in accepted]:
        raise ValueError(f"The front end {name} has no setting {unknown[0]!r}. It has {', '.join(accepted)}.")
    return build(**defaults | options)


def front_end(name: "str | os.PathLike[str] | Mapping[str, Any] | Callable[..., Any]", **options: Any) -> "FrontEnd":
    """A ready front end, such as `front_end("whisper", num_bins=128)`.

    Args:
        name: One of `NAMES`; a front end or its `get_config()`; or a `.json` file, which holds such a config,
            the record of an export, or statistics. These give the front end that made them, normalised.
            Or a TensorFlow function or Keras layer from `[samples]` to `[frames, ...]`.
        options: Arguments of the front end's class. They replace those that come with `name`. A function takes
            `sample_rate`.
    """
    if isinstance(name, str | os.PathLike) and os.fspath(name).lower().endswith(".json"):
        stored = read_object(name)
        if "mean" in stored:
            options = {"normalize": stored} | options
        try:
            return _build(**(stored.get("front_end") or stored) | options)
        except (ValueError, TypeError) as error:
            raise ValueError(f"{os.fspath(name)}: {error}") from None
    if isinstance(name, Mapping):
        return _build(**{**name, **options})
    if hasattr(name, "stock_batch") and not isinstance(name, type):
        ready: Any = name
        return _build(**ready.get_config() | options) if options else ready
    if callable(name) and not isinstance(name, type):
        return import_module(".function", __package__).FunctionFrontEnd(name, **options)
    return _build(name, **options)
