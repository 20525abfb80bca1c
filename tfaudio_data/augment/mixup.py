"""Mixup (Zhang et al., 2018): each row and its targets blended with those of another utterance."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from .. import arguments
from ..index.index import Index
from ..reader.table import Column
from .base import Augmentation, Context, Draw, Told, below
from .sounds import identities

NUM_WEIGHTS = 4096


def beta_quantiles(alpha: float, count: int) -> np.ndarray:
    """The middles of `count` equally likely parts of Beta(alpha, alpha).

    >>> beta_quantiles(1.0, 4).round(3).tolist()
    [0.125, 0.375, 0.625, 0.875]
    """
    # Over the logit of the weight, the density is smooth and has no poles.
    reach = 30 / alpha + 10 / alpha**0.5
    logits = np.linspace(-reach, reach, 1 << 16)
    density = np.exp(-2 * alpha * (np.logaddexp(logits / 2, -logits / 2) - np.log(2)))
    shares = (np.cumsum(density) - density / 2) / density.sum()
    return 0.5 + np.tanh(np.interp((np.arange(count) + 0.5) / count, shares, logits) / 2) / 2


class Partners:
    """The utterances that rows are mixed with, in an order that depends on no path.

    Attributes:
        is_excluded: From rows to whether they must not be read.
    """

    def __init__(self, index: Index, keep: np.ndarray, is_excluded: Callable[[tf.Tensor], tf.Tensor]) -> None:
        order = np.lexsort(identities(index))
        order = order[keep[order]]
        self._rows, self._count, self.is_excluded = Column(order), len(order), is_excluded

    def of(self, rows: tf.Tensor, uniform: tf.Tensor) -> tf.Tensor:
        """Each other utterance is equally likely: the last one stands in where a row would draw itself."""
        others = self._rows(below(uniform, self._count - 1))
        return tf.where(tf.equal(others, rows), self._rows(tf.zeros_like(rows) + self._count - 1), others)


class Mixup(Augmentation):
    """`w * row + (1 - w) * partner`, with `w` from Beta(alpha, alpha).

    The partner is another of the pipeline's utterances, without the augmentations that come before this one. A longer
    one is cut where the last crop before this one would cut it, or else at its end. A shorter one is padded.

    Args:
        labels: "mix" blends the targets with the same weights, and "union" takes their maximum.
    """

    type_name = "Mixup"
    outcomes = np.arange(NUM_WEIGHTS, dtype=np.int64)
    num_uniform = 2  # the partner, and where it is cut
    corrupts = False

    def __init__(self, alpha: float = 0.2, labels: str = "mix", *, probability: float = 1.0) -> None:
        self.alpha = arguments.number("alpha", alpha, 0.01, 1000)
        self.labels = arguments.choice("labels", labels, ("mix", "union"))
        super().__init__(probability, alpha=self.alpha, labels=labels)
        self._weights = beta_quantiles(self.alpha, NUM_WEIGHTS).astype(np.float32)

    def weights(self, draw: Draw) -> tf.Tensor:
        """Of the rows themselves."""
        return tf.where(draw.applied, tf.gather(self._weights, draw.outcome), 1)

    def told(self, draw: Draw, lengths: tf.Tensor, context: Context) -> Told:
        return {"weight": self.weights(draw)}

    def __call__(self, waveform: Any, key: Any, sample_rate: int = 16000) -> tf.Tensor:
        raise ValueError("Mixup takes its partners from a pipeline's corpus. Pass it in Pipeline(augment=[...]).")


def blend(own: tf.Tensor, other: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """Two batches of any rank, with a weight for each row of the first."""
    weights = tf.cast(tf.reshape(weights, [-1] + [1] * (own.shape.rank - 1)), own.dtype)
    return own * weights + other * (1 - weights)
