"""All that happens to an utterance between its record and its row in a batch."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ..frontends.base import FrontEnd
from ..ops.keys import as_rank
from ..ops.load import Request
from ..plan.lengths import SPEED_UNIT, resampled_length

Load = Callable[[Request, FrontEnd | None], tuple[tf.Tensor, tf.Tensor]]


class Chain:
    """`speeds` are in thousandths. `keys` are uint64, one for each utterance and pass.

    Attributes:
        probabilities: Of each outcome that `possible_lengths` lists.
        speed_range: The lowest and the highest speed that the load op is asked for, in thousandths.
        python_names: The augmentations that run Python.
    """

    def __init__(
        self,
        speeds: Sequence[int],
        augment: Any,
        *,
        sample_rate: int,
        features: FrontEnd | None,
        decoder: str,
        on_error: str,
    ) -> None:
        if augment:
            raise ValueError(f"augment must be empty, but is {augment!r}.")
        self._speeds, self._up, self._features = np.array(speeds, np.int64), sample_rate * SPEED_UNIT, features
        self.probabilities = np.full(len(speeds), 1 / len(speeds))
        self.speed_range = min(speeds), max(speeds)
        self.python_names: list[str] = []

    def describe(self) -> dict[str, Any]:
        """The settings that change the data, by argument."""
        return {"speeds": (self._speeds / SPEED_UNIT).tolist(), "augment": []}

    def possible_lengths(self, num_samples: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """[outcomes, utterances] of final samples, from int64 vectors. They never fall as `num_samples` rises."""
        return np.maximum(resampled_length(num_samples, self._up, rates * self._speeds[:, None]), 1)

    def speeds(self, keys: tf.Tensor) -> tf.Tensor:
        """In thousandths."""
        return tf.gather(self._speeds, as_rank(keys) % len(self._speeds))

    def lengths(self, num_samples: tf.Tensor, rates: tf.Tensor, keys: tf.Tensor | None) -> tf.Tensor:
        """The final samples; without keys, the most that any draw gives."""
        speeds = self._speeds.min() if keys is None else self.speeds(keys)
        return tf.maximum(resampled_length(num_samples, self._up, rates * speeds), 1)

    def load(
        self, load: Load, request: Request, keys: tf.Tensor, ids: Callable[[], tf.Tensor]
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The padded inputs, and for each row what failed, or "". A record's `length` is final, and 0 in filler."""
        ratio = {
            "up": tf.fill(tf.shape(keys), np.int64(self._up)),
            "down": request.records["sample_rate"] * self.speeds(keys),
        }
        return load(request._replace(records=request.records | ratio), self._features)
