"""Noise, music or babble from another corpus."""

from typing import Any

import tensorflow as tf

from .base import Context, Draw, Told, below, between, checked_range, energy
from .crop import repeated
from .effects import Effect, Mix
from .sounds import MEMORY_BYTES, FromCorpus


class Noise(FromCorpus):
    """Adds a random excerpt of a random clip of `corpus`, in a loop if the clip is shorter than the utterance.

    The ratio of the utterance's energy to that of what is added is exactly the one drawn. If either is silent,
    nothing is added.

    Args:
        corpus: A `Corpus`, or what `open_corpus` takes.
        snr_db: The signal-to-noise ratio, or a range to draw it from uniformly.
        channel: As in `Pipeline`.
        memory_bytes: A corpus that is no larger as float32 is decoded once and held. Of others, each excerpt is read.
    """

    type_name = "Noise"
    num_uniform = 3
    mixes = True

    def __init__(
        self,
        corpus: Any,
        snr_db: float | tuple[float, float] = (5, 20),
        *,
        probability: float = 1.0,
        channel: int | None = None,
        memory_bytes: int = MEMORY_BYTES,
    ) -> None:
        bounds = tuple(snr_db) if isinstance(snr_db, tuple | list) else (snr_db, snr_db)
        if len(bounds) != 2:
            raise ValueError(f"snr_db must be a number or a range such as (5, 20), but is {snr_db!r}.")
        self.snr_db = checked_range(("snr_db[0]", "snr_db[1]"), bounds[0], bounds[1], -100, 200)
        super().__init__(corpus, channel, memory_bytes, probability, snr_db=list(self.snr_db))

    def _drawn(self, draw: Draw, lengths: tf.Tensor, context: Context) -> tuple[tf.Tensor, ...]:
        """The clips, their sizes, where they are played from, and the ratios."""
        which, where, level = tf.unstack(draw.uniform, axis=1)
        clips, sizes = self._sounds[context].choose(which)
        place = below(where, tf.where(sizes < lengths, sizes, sizes - lengths + 1))
        return clips, sizes, place, between(level, *self.snr_db)

    def told(self, draw: Draw, lengths: tf.Tensor, context: Context) -> Told:
        clips, _, place, decibels = self._drawn(draw, lengths, context)
        ids = self._sounds[context].ids(clips)
        return {"clip": ids, "start_seconds": place / context.sample_rate, "snr_db": decibels}

    def effect(self, draw: Draw, lengths: tf.Tensor, context: Context) -> Effect:
        clips, sizes, place, decibels = self._drawn(draw, lengths, context)
        # An excerpt of a long clip is played from its start, and the whole of a short one from a random place.
        counts, phases = tf.minimum(sizes, lengths), tf.where(sizes < lengths, place, 0)
        samples, starts = self._sounds[context].excerpts(clips, place - phases, counts, draw.applied)

        def mixed(row: tf.Tensor, waveform: tf.Tensor) -> tf.Tensor:
            noise = repeated(tf.slice(samples, [starts[row]], [counts[row]]), phases[row], lengths[row])
            share = tf.math.divide_no_nan(energy(waveform), energy(noise) * 10 ** (decibels[row] / 10))
            return waveform + noise * tf.cast(tf.sqrt(share), tf.float32)

        return Effect(draw.applied, mixed, Mix.NOISE.where(draw.applied, decibels, starts, counts, phases), samples)
