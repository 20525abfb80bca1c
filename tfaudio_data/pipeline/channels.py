"""Which channels of a stream are read, and their rows side by side."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import tensorflow as tf

from ..augment.chain import Drawn, Stream
from ..corpus import selection
from ..frontends.base import FrontEnd
from ..index.index import Index

Channel = int | str | tuple[int, ...] | None  # as `Pipeline` takes it
Channels = int | tuple[int, ...] | None  # a tuple gives the batch an axis for them


def _counts(index: Index) -> np.ndarray:
    """Where the corpus names a channel, the utterance has no other."""
    return np.where(index["channel"] < 0, index["channels"], 1)


def channels_of(index: Index, keep: np.ndarray, channel: Channel) -> tuple[Channels, dict[int, str]]:
    """With "all" made a tuple, and what is wrong with the rows that do not have them."""
    if channel is None or isinstance(channel, int):
        selection.check_channel(index, keep, channel)
        return channel, {}
    counts = _counts(index)
    if isinstance(channel, str):
        usual = int(np.bincount(counts[keep]).argmax())
        channel, odd, wish = tuple(range(usual)), counts != usual, f'most have {usual}, and channel="all"'
    else:
        odd, wish = counts <= max(channel), f"channel={list(channel)}, counted from 0"
    return channel, {row: f"has {counts[row]} channel(s), but {wish}" for row in np.flatnonzero(keep & odd).tolist()}


def field_channels(field: Index, keep: np.ndarray, channel: Channel, own: Channels) -> tuple[Channels, dict[int, str]]:
    """The same for an audio field. One that is mono throughout is read as it is."""
    if own != (0,) and (_counts(field)[keep] == 1).all():
        return None, {}
    return channels_of(field, keep, channel)


def first_error(errors: Sequence[tf.Tensor]) -> tf.Tensor:
    return reduce(lambda first, later: tf.where(tf.equal(first, ""), later, first), errors)


class Signal:
    """The input, or the audio of a target.

    Attributes:
        has_channels: Whether the last axis is that of the streams.
    """

    def __init__(self, streams: Sequence[Stream], has_channels: bool) -> None:
        self.streams, self.has_channels, self.reader = streams, has_channels, streams[0].reader

    def load(self, drawn: Drawn, features: FrontEnd | None = None, masks: bool = True) -> tuple[tf.Tensor, tf.Tensor]:
        """As `Drawn.load`."""
        loaded, errors = zip(*(drawn.load(stream, features, masks) for stream in self.streams), strict=True)
        values = [tf.ensure_shape(each, [None, None, *(features.frame_shape if features else ())]) for each in loaded]
        return tf.stack(values, axis=-1) if self.has_channels else values[0], first_error(errors)
