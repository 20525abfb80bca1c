"""Prefetching to a device."""

from typing import Any

import tensorflow as tf

PREFETCH = 2


def _existing_device(device: Any) -> str:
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


def prefetched(dataset: tf.data.Dataset, device: str | None) -> tf.data.Dataset:
    if device is None:
        return dataset
    steps = dataset.cardinality()
    on_device = dataset.apply(tf.data.experimental.prefetch_to_device(_existing_device(device), PREFETCH))
    # The prefetch hides the length, and no op may follow it to state it again.
    on_device.cardinality = lambda: steps
    on_device._tfaudio_source = dataset
    return on_device
