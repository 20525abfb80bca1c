"""Features of a signal that comes in chunks, in stock ops without control flow.

A stage cuts frames as its recipe does. Its state has a fixed size: the number of samples so far, and the last
window of them. The number is lowered by whole hops once it no longer matters, so a stream may run for ever.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from .recipe import Recipe
from .resample import Polyphase
from .stock_features import convolve, reflected, stock_features


class Cut(NamedTuple):
    """The frames that a chunk completes."""

    samples: tf.Tensor  # of these frames; of one frame where there are none, since empty convolutions fail
    first: tf.Tensor
    count: tf.Tensor
    total: tf.Tensor  # samples so far


class Stage(NamedTuple):
    recipe: Recipe
    finish: Callable[[Cut], tf.Tensor]

    @property
    def state_size(self) -> int:
        return len(self.recipe.window) + 2

    def _complete(self, total: tf.Tensor) -> tf.Tensor:
        recipe, before = self.recipe, self.recipe.margins[0]
        count = tf.maximum(total + (before + recipe.hop - len(recipe.window)), 0) // recipe.hop
        return tf.where(total > before, count, 0) if recipe.edges != "zeros" else count

    def __call__(self, chunk: tf.Tensor, state: tf.Tensor, last: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The output and the next state, which starts as zeros. With `last`, the signal ends after this chunk."""
        recipe, kept = self.recipe, self.state_size - 1
        size, hop, before = len(recipe.window), recipe.hop, recipe.margins[0]
        seen, recent = tf.cast(state[0, 0], tf.int32), tf.concat([state[:, 1:], chunk], 1)
        total, first = seen + tf.shape(chunk)[1], self._complete(seen)
        count = tf.where(last, recipe.num_frames(total), self._complete(total)) - first

        places = tf.range((tf.maximum(count, 1) - 1) * hop + size) + (first * hop - before)
        if recipe.edges != "zeros":
            places = reflected(recipe, places, tf.maximum(total, recipe.min_samples))
        real = tf.cast((places >= 0) & (places < total), tf.float32)
        places = tf.minimum(tf.maximum(places + (kept - seen), 0), tf.shape(recent)[1] - 1)
        output = self.finish(Cut(tf.gather(recent, places, axis=1) * real, first, count, total))

        total -= tf.maximum(total - (size + before + recipe.min_samples), 0) // hop * hop
        return output, tf.concat([tf.zeros_like(state[:, :1]) + tf.cast(total, tf.float32), recent[:, -kept:]], 1)


def feature_stage(recipe: Recipe) -> Stage:
    """For a recipe that does not need the whole utterance."""
    of_frames = replace(recipe, margins=(0, 0), edges="zeros", min_samples=len(recipe.window))
    return Stage(recipe, lambda cut: stock_features(of_frames, cut.samples, None)[:, : cut.count])


def resampling_stage(rate_in: int, rate_out: int) -> Stage:
    """A frame is one period of the filter."""
    bank = Polyphase.between(rate_in, rate_out)
    taps = len(bank.weights)

    def finish(cut: Cut) -> tf.Tensor:
        samples = tf.reshape(convolve(cut.samples, bank.weights, bank.down), [tf.shape(cut.samples)[0], -1])
        return samples[:, : tf.minimum(cut.count * bank.up, bank.new_length(cut.total) - cut.first * bank.up)]

    margins = bank.reach, taps - bank.reach
    recipe = Recipe(min_samples=0, margins=margins, hop=bank.down, window=np.ones(taps), fft_size=taps, filters=None)
    return Stage(recipe, finish)
