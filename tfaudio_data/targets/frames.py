"""The frames of the targets that have a label for each."""

import numpy as np
import tensorflow as tf

from .. import arguments
from ..frontends.base import FrontEnd


def checked_hop(hop_seconds: float | None) -> float | None:
    return None if hop_seconds is None else arguments.number("hop_seconds", hop_seconds, 1e-6, 3600)


class Hops:
    """A frame for each time `(t + 1/2) * hop_seconds` inside the row. Its methods are those of a front end."""

    def __init__(self, hop_seconds: float, sample_rate: int) -> None:
        self._seconds, self._samples = hop_seconds, round(hop_seconds * sample_rate, 6)

    def num_frames(self, num_samples: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.math.ceil(tf.cast(num_samples, tf.float64) / self._samples - (0.5 + 1e-9)), tf.int64)

    def frame_seconds(self, num_frames: tf.Tensor) -> tf.Tensor:
        return (tf.cast(tf.range(num_frames), tf.float64) + 0.5) * np.float64(self._seconds)


Frames = Hops | FrontEnd
