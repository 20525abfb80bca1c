"""Checks of the Pipeline's arguments that need more than a range."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import tensorflow as tf

from .. import arguments
from ..frontends.base import FrontEnd
from ..frontends.names import front_end
from ..labels import Encoder
from ..ops.library import native, warn_of_fallback
from ..plan.lengths import MAX_SPEED, MIN_SPEED, SPEED_UNIT
from .loader import KEYS, lengths_key


def speeds_in_thousandths(speeds: Any) -> list[int]:
    listed = list(speeds) if isinstance(speeds, Iterable) and not isinstance(speeds, str) else []
    if not listed:
        raise ValueError(f"speeds must be a list such as (0.9, 1.0, 1.1), but is {speeds!r}.")
    return [round(arguments.number("each of speeds", speed, MIN_SPEED, MAX_SPEED) * SPEED_UNIT) for speed in listed]


def checked_features(features: Any, sample_rate: int, speeds: list[int], cache: Any) -> Any:
    if isinstance(features, str) and features == "stored":
        if set(speeds) != {SPEED_UNIT} or cache:
            raise ValueError('features="stored" reads no audio, so it cannot have speeds or a cache. Leave them out.')
        return features
    if isinstance(features, str):
        try:
            return front_end(features, sample_rate=sample_rate)
        except ValueError as error:
            raise ValueError(f"features={features!r}: {error}") from None
    if features is not None and not isinstance(features, FrontEnd):
        raise ValueError(f"features must be None or a front end such as LogMel(80), but is {features!r}.")
    if features is not None and features.sample_rate != sample_rate:
        raise ValueError(
            f"features are made for {features.sample_rate} Hz, but sample_rate is {sample_rate}. "
            f"Pass {type(features).__name__}({features.num_bins}, sample_rate={sample_rate})."
        )
    return features


def named_encoders(labels: Any) -> dict[str, Encoder]:
    encoders = dict(labels) if isinstance(labels, Mapping) else {} if labels is None else {"labels": labels}
    if not all(isinstance(name, str) and isinstance(encoder, Encoder) for name, encoder in encoders.items()):
        raise ValueError(f"labels must be Characters, Classes or a dict of them by name, but is {labels!r}.")
    keys = [*KEYS, *encoders, *map(lengths_key, encoders)]
    if len(set(keys)) < len(keys):
        raise ValueError(f"labels has names that clash with other keys of the batch: {', '.join(keys)}.")
    return encoders


def choose_decoder(decoder: Any, cache: Any) -> str:
    arguments.choice("decoder", decoder, ("auto", "native", "soundfile", "tfio"))
    arguments.choice("cache", cache, (None, "decoded"))
    if decoder == "native" and not native():
        raise ValueError('decoder is "native", but the native ops are not built. Reinstall with a C compiler.')
    if decoder == "auto" and not native():
        warn_of_fallback()
        return "soundfile"
    if cache and decoder not in ("auto", "native"):
        warnings.warn(f'cache="decoded" has no effect with decoder="{decoder}".', stacklevel=3)
    return "native" if decoder == "auto" else decoder


def existing_device(device: Any) -> str:
    """The device's full name. `prefetch_to_device` would fall back to the CPU in silence."""
    names = [known.name for known in tf.config.list_logical_devices()]
    try:
        wanted = tf.DeviceSpec.from_string(getattr(device, "name", device).removeprefix("/physical_device:"))
    except (ValueError, AttributeError):
        wanted = tf.DeviceSpec()
    for name in names:
        spec = tf.DeviceSpec.from_string(name)
        if (spec.device_type, spec.device_index) == (wanted.device_type, wanted.device_index or 0):
            return name
    raise ValueError(f"device must be one of {', '.join(names)}, but is {device!r}.")
