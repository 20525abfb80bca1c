"""Items from a Python iterable of arrays."""

import json
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from ..audio.limits import MAX_CHANNELS, AudioError, check_format, check_length, check_samples
from .item import Item
from .spool import Spool, Spooled

_AUDIO_KEYS = ("waveform", "audio", "samples", "array")
_RATE_KEYS = ("sample_rate", "sampling_rate")
_FORMS = (
    'Give arrays, dicts such as {"waveform": array, "id": "a", "text": "hello"} or tuples such as (id, array, text).'
)


def _from_tuple(values: tuple[Any, ...]) -> dict[str, Any]:
    """([id,] array[, rate][, text[, speaker]])"""
    row, rest = {}, list(values)
    if rest and isinstance(rest[0], str | Real):
        row["id"] = rest.pop(0)
    if rest:
        row["waveform"] = rest.pop(0)
    if rest and isinstance(rest[0], Real):
        row["sample_rate"] = rest.pop(0)
    if len(rest) > 2 or not all(value is None or isinstance(value, str) for value in rest[:1]):
        return {}
    return row | dict(zip(("text", "speaker"), rest, strict=False))


def _pop(row: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((row.pop(key) for key in keys if key in row), None)


def _python_value(value: Any) -> Any:
    """For `json`: NumPy's and TensorFlow's values as Python's, bytes as UTF-8, anything else as its text."""
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return np.asarray(value).tolist() if hasattr(value, "__array__") else str(value)


def _load(stored: Spooled, rate: int) -> tuple[np.ndarray, int]:
    samples = stored.read()
    samples = samples if samples.ndim == 2 else samples[:, None]
    if not samples.size:
        raise AudioError("holds no samples")
    check_format(rate, samples.shape[1])
    check_length(samples.size)
    if samples.dtype.kind == "i":
        return samples.astype(np.float32) / np.float32(2 ** (8 * samples.itemsize - 1)), rate
    check_samples(samples)
    return samples, rate


def _samples(audio: Any, place: str) -> np.ndarray:
    samples = np.asarray(audio)
    if samples.ndim not in (1, 2) or not (samples.dtype.kind == "f" or samples.dtype in (np.int16, np.int32)):
        raise ValueError(
            f"{place}: its waveform must be a float, int16 or int32 array of [samples] or [samples, channels], "
            f"but is {samples.dtype} with the shape {samples.shape}. {_FORMS}"
        )
    if samples.ndim == 2 and samples.shape[1] > min(MAX_CHANNELS, max(8, len(samples))):
        raise ValueError(f"{place}: its waveform has the shape {samples.shape}. Transpose it to [samples, channels].")
    return np.ascontiguousarray(samples, np.float32 if samples.dtype.kind == "f" else None)


def _features(values: Any, wanted: bool, spool: Spool, place: str) -> Callable[[], np.ndarray | None]:
    if values is None:
        return lambda: None
    if not wanted or np.ndim(values) != 2:
        raise ValueError(f'{place}: its "features" must be [frames, bins], and are written with features="stored".')
    return spool.put(np.asarray(values, np.float32)).read


def items_of_arrays(
    source: Iterable[Any], default_rate: int | None, has_features: bool, spools: Iterator[Spool]
) -> Iterator[Item]:
    """Each array is copied to the next of `spools`, so the source may reuse its memory."""
    for number, (given, spool) in enumerate(zip(source, spools, strict=False)):
        place = f"item {number} of the source"
        if hasattr(given, "_asdict"):
            given = given._asdict()
        row = dict(given) if isinstance(given, Mapping) else _from_tuple(given) if isinstance(given, tuple) else None
        row = {"waveform": given} if row is None else row
        audio, rate = _pop(row, _AUDIO_KEYS), _pop(row, _RATE_KEYS)
        if isinstance(audio, Mapping):  # as in `datasets`
            inner = dict(audio)
            audio, rate = _pop(inner, _AUDIO_KEYS), _pop(inner, _RATE_KEYS) or rate
        if audio is None:
            raise ValueError(f"{place}: it has no waveform. {_FORMS}")
        samples, rate = _samples(audio, place), default_rate if rate is None else rate
        if rate is None:
            raise ValueError(f'{place}: its rate is not known. Give it a "sample_rate", or pass sample_rate=.')
        features = _features(row.pop("features", None), has_features, spool, place)
        rate, row = json.loads(json.dumps([rate, row], default=_python_value, skipkeys=True))
        if not isinstance(rate, int | float) or rate % 1:
            raise ValueError(f"{place}: its sample_rate must be a whole number, but is {rate!r}.")
        name, text = row.pop("id", None), row.pop("text", None)
        if isinstance(text, list | dict):
            raise ValueError(f"{place}: its text must be a string, but is {text!r}.")
        yield Item(
            f"{number:08d}" if name is None else str(name),
            None if text is None else str(text),
            row,
            place,
            partial(_load, spool.put(samples), int(rate)),
            [rate, samples.shape, zlib.crc32(samples.ravel().data)],
            features=features,
            frame_shift=row.pop("frame_shift", None) if has_features else None,
        )
