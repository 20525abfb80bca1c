"""SpecAugment (Park et al., 2019): a warp of time, and masks over frames and over bins."""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from .. import arguments
from ..ops.library import native_here, traced
from .base import Augmentation, Draw, Told, below

MAX_MASKS = 100


def stock_masked(features: tf.Tensor, frames: tf.Tensor, masks: tf.Tensor, fill: float) -> tf.Tensor:
    """The twin of `mask` in ops/native/augment.c."""
    num_frames, num_bins = tf.unstack(tf.shape(features, tf.int64)[1:])

    def inside(count: tf.Tensor, low: tf.Tensor, high: tf.Tensor) -> tf.Tensor:
        return tf.cast((tf.range(count) >= low[..., None]) & (tf.range(count) < high[..., None]), tf.float32)

    borders = tf.unstack(masks, 4, axis=2)
    covered = tf.matmul(inside(num_frames, *borders[:2]), inside(num_bins, *borders[2:]), transpose_a=True) > 0
    if not math.isnan(fill):
        return tf.where(covered, np.float32(fill), features)
    # A running sum has the same bits however much padding follows.
    totals = tf.cumsum(tf.reduce_sum(tf.cast(features, tf.float64), axis=2), axis=1)
    means = tf.gather(totals, tf.maximum(frames - 1, 0), batch_dims=1) / tf.cast(frames * num_bins, tf.float64)
    return tf.where(covered, tf.cast(means, tf.float32)[:, None, None], features)


class SpecAugment(Augmentation):
    """Hides bands of bins and spans of frames of the features. Each width is drawn uniformly from 0 to its most.

    Args:
        max_bins: The widest frequency mask, the paper's F.
        max_frames: The widest time mask, the paper's T.
        max_time_share: No time mask covers more of its utterance than this, the paper's p.
        time_warp: Moves a random frame by up to so many, and stretches both sides to fit; the paper's W.
        fill: What the masks hold: a number, or the "mean" of the utterance's features.
    """

    type_name = "SpecAugment"

    def __init__(
        self,
        *,
        frequency_masks: int = 2,
        max_bins: int = 27,
        time_masks: int = 2,
        max_frames: int = 100,
        max_time_share: float = 0.2,
        time_warp: int = 0,
        fill: float | str = "mean",
        probability: float = 1.0,
    ) -> None:
        self.frequency_masks = arguments.integer("frequency_masks", frequency_masks, 0, MAX_MASKS)
        self.max_bins = arguments.integer("max_bins", max_bins, 0)
        self.time_masks = arguments.integer("time_masks", time_masks, 0, MAX_MASKS)
        self.max_frames = arguments.integer("max_frames", max_frames, 0)
        self.max_time_share = arguments.number("max_time_share", max_time_share, 0, 1)
        self.time_warp = arguments.integer("time_warp", time_warp, 0, 2**30)
        settings = dict(vars(self))
        self.fill = math.nan if fill == "mean" else arguments.number('fill, if not "mean",', fill, -1e38, 1e38)
        super().__init__(probability, **settings, fill=fill if fill == "mean" else self.fill)
        self.num_uniform = 2 + 2 * (self.frequency_masks + self.time_masks)

    def masks(self, draw: Draw, frames: tf.Tensor, num_bins: Any) -> tf.Tensor:
        """int64 [B, masks, 4]: the first frame and the one past the last, then the same for the bins."""
        in_time = np.arange(self.frequency_masks + self.time_masks) >= self.frequency_masks
        frames, num_bins = frames[:, None], tf.cast(num_bins, tf.int64)
        longest = tf.minimum(tf.cast(tf.cast(frames, tf.float64) * self.max_time_share, tf.int64), self.max_frames)
        widest = tf.where(in_time, longest, tf.minimum(num_bins, self.max_bins))
        widths = below(draw.uniform[:, 2::2], tf.where(draw.applied[:, None], widest, 0) + 1)
        starts = below(draw.uniform[:, 3::2], tf.where(in_time, frames, num_bins) - widths + 1)
        ends = starts + widths
        borders = [tf.where(in_time, starts, 0), tf.where(in_time, ends, frames)]
        return tf.stack([*borders, tf.where(in_time, np.int64(0), starts), tf.where(in_time, num_bins, ends)], axis=2)

    def told_masks(self, draw: Draw, frames: tf.Tensor, num_bins: int) -> Told:
        """[B, masks, 2] of each kind: the first that is hidden, and the one past the last."""
        masks, count = self.masks(draw, frames, num_bins), self.frequency_masks
        return {"masked_bins": masks[:, :count, 2:], "masked_frames": masks[:, count:, :2]}

    def _warped(self, features: tf.Tensor, frames: tf.Tensor, draw: Draw) -> tf.Tensor:
        """The first and the last frame stay in place. Utterances without room for the widest warp are left alone."""
        last, reach = frames[:, None] - 1, self.time_warp
        source = reach + 1 + below(draw.uniform[:, :1], tf.maximum(last - 2 * reach - 1, 1))
        target = source - reach + below(draw.uniform[:, 1:2], 2 * reach + 1)
        time = tf.range(tf.shape(features, tf.int64)[1])[None]
        moves = draw.applied[:, None] & (last > 2 * reach + 1) & (time < last)
        after = tf.cast(source, tf.float64) + (time - target) * (last - source) / (last - target)
        places = tf.where(moves, tf.where(time < target, time * source / target, after), tf.cast(time, tf.float64))
        low, high = (
            tf.gather(features, tf.cast(rounded(places), tf.int64), batch_dims=1)
            for rounded in (tf.floor, tf.math.ceil)
        )
        return low + (high - low) * tf.cast(places - tf.floor(places), tf.float32)[..., None]

    def batch(self, features: tf.Tensor, frames: tf.Tensor, draw: Draw) -> tf.Tensor:
        """Padded [B, frames, ...], and the int64 frames that may be changed. Further axes count as bins."""
        shape = features.shape
        if shape.rank > 3:
            flat = tf.reshape(features, [tf.shape(features)[0], tf.shape(features)[1], shape[2:].num_elements()])
            return tf.ensure_shape(tf.reshape(self.batch(flat, frames, draw), tf.shape(features)), shape)
        if self.time_warp:
            features = self._warped(features, frames, draw)
        sizes = tf.shape(features, tf.int64)
        masks = self.masks(draw, frames, sizes[2])
        if library := native_here():
            return tf.ensure_shape(library.ops.tfaudio_mask(features, sizes, frames, masks, self.fill), shape)
        return tf.ensure_shape(stock_masked(features, frames, masks, self.fill), shape)

    @traced
    def __call__(self, features: Any, key: Any, sample_rate: int = 16000) -> tf.Tensor:
        """[frames, bins], augmented. The integer `key`, which may be a tensor, decides every draw."""
        features = tf.ensure_shape(tf.cast(features, tf.float32), [None, None])
        _, frames, draw = self._alone(tf.shape(features, tf.int64)[0], key, sample_rate)
        return self.batch(features[None], frames, draw)[0]
