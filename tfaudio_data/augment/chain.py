"""All that happens to an utterance between its record and its row in a batch.

As much as possible happens in the load op, while the utterance is in the CPU's cache: a leading Speed and crop
change what it reads, and the mixing that follows, the features and their masks are done in its loop. What comes
after anything else works on the padded batch, row by row, so that no result depends on the other rows.

A batch's draws are resolved once, and each of its streams then goes through the same effects.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from ..frontends.base import FrontEnd
from ..plan.lengths import SPEED_UNIT
from ..reader.reader import Reader
from ..reader.table import Column, Table
from .base import Context, Step, Told, draws
from .crop import Crop
from .effects import BatchEffect, Effect, Padded, apply_to_rows, count_fusable, fused_load_op
from .lengths import Lengths
from .mixup import Partners, blend
from .sounds import FromCorpus
from .span import Span
from .steps import Steps
from .timeline import Move, Spliced, Timeline


class Stream(NamedTuple):
    """One channel of the utterances' own audio, or of an audio field."""

    reader: Reader
    partners: Reader | None  # the same for the rows that Mixup draws
    is_input: bool  # what corrupts is left out for the others


@dataclass(frozen=True)
class Chain:
    """What `Drawn` needs, and is the same for all batches.

    Attributes:
        grid: For each row, as in `Span`.
    """

    steps: Steps
    lengths: Lengths
    context: Context
    table: Table
    streams: Sequence[Stream]
    partners: Partners | None
    grid: Column | None

    def __post_init__(self) -> None:
        for augmentation, _ in self.steps.all:
            augmentation.prepare(self.context)

    @property
    def remote_readers(self) -> list[str]:
        """What needs Python in the graph to read its corpus."""
        return [
            f"the file cache for the corpus of {item.type_name}"
            for item, _ in self.steps.all
            if isinstance(item, FromCorpus) and item.reads_with_python(self.context)
        ]

    def whole(self, rows: tf.Tensor, speeds: tf.Tensor, wanted: tf.Tensor) -> Span:
        sizes, rates = (self.table.columns[name](rows) for name in ("num_samples", "sample_rate"))
        lengths = tf.where(wanted, self.lengths.read(sizes, speeds, rates), 0)
        return Span(rows, sizes, rates, speeds, lengths, self.context.sample_rate, self.grid and self.grid(rows))


class Mixed(NamedTuple):
    """What Mixup adds to a batch."""

    span: Span
    wanted: tf.Tensor
    weights: tf.Tensor  # of the rows themselves; 1 unless wanted
    unites: bool  # whether targets take the maximum
    waveforms: dict[Stream, tf.Tensor]


def _finite(features: tf.Tensor, errors: tf.Tensor, usable: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """For a front end of the user's: a row with other values fails, and rows of weight 0 hold none."""
    is_finite = tf.math.is_finite(features)
    fails = usable & ~tf.reduce_all(tf.reshape(is_finite, [tf.size(usable), -1]), axis=1)
    return tf.where(is_finite, features, 0.0), tf.where(fails, "gives features that are not finite", errors)


class Drawn:
    """The draws of one batch.

    Args:
        lengths: The final ones, and 0 for rows that are not to be read.
        width: The samples in a padded row.
        keys: uint64, one for each utterance and pass.
    """

    def __init__(self, chain: Chain, rows: tf.Tensor, lengths: tf.Tensor, width: tf.Tensor, keys: tf.Tensor) -> None:
        steps, self._real = chain.steps, lengths > 0
        self._chain, self._steps, self._lengths, self.width, self._keys = chain, steps, lengths, width, keys
        self._draws = {step: draw.only(self._real) for step, draw in draws(steps.all, keys).items()}
        span = chain.whole(rows, chain.lengths.speeds_read(keys, self._draws), self._real)
        self._span, self._filling = span if steps.resizing else span._replace(lengths=lengths), []
        # The samples before the silence that a crop adds at the end.
        self._sounding = lengths = self._span.lengths
        self._before, self._after = dict[Step, tf.Tensor](), dict[Step, tf.Tensor]()
        for step in [*filter(None, [steps.crop]), *steps.later]:
            item, draw, self._before[step] = step.augmentation, self._draws[step], lengths
            if item.changes_length:
                lengths = tf.where(self._real, item.new_lengths(lengths, draw.outcome, chain.context.sample_rate), 0)
            if isinstance(item, Crop) and item.short == "pad":
                self._sounding = tf.minimum(self._sounding, lengths)
            elif item.changes_length or step in steps.shifting:
                self._sounding = lengths
            self._after[step] = lengths
        if steps.crop:
            self._span, self._filling = steps.crop.augmentation.narrow(self._span, self._draws[steps.crop])

    def only(self, lengths: tf.Tensor) -> "Drawn":
        """The same for fewer rows: `lengths` has 0 for the others."""
        return Drawn(self._chain, self._span.rows, lengths, self.width, self._keys)

    @cached_property
    def _effects(self) -> dict[Step, Effect | BatchEffect]:
        steps = [step for step in self._steps.later if step != self._steps.mixup]
        return {s: s.augmentation.effect(self._draws[s], self._before[s], self._chain.context) for s in steps}

    def _width_before(self, remaining: Sequence[Step]) -> tf.Tensor:
        if any(step.augmentation.changes_length for step in remaining):
            return tf.maximum(tf.reduce_max(self._before[remaining[0]]), 1)
        return self.width

    def _partners(self, step: Step) -> tuple[Span, tf.Tensor]:
        """What is read of them, and for which rows."""
        chain, draw = self._chain, self._draws[step]
        assert chain.partners
        rows = chain.partners.of(self._span.rows, draw.uniform[:, 0])
        wanted = draw.applied & ~chain.partners.is_excluded(rows)
        span = chain.whole(rows, tf.zeros_like(rows) + SPEED_UNIT, wanted)
        crops = [item for item, _ in takewhile(step.__ne__, self._steps.all) if isinstance(item, Crop)]
        place = partial(crops[-1].place, draw.uniform[:, 1]) if crops else tf.zeros_like
        return span.cut(tf.minimum(span.lengths, self._before[step]), place), wanted

    @cached_property
    def mixed(self) -> Mixed | None:
        if not (step := self._steps.mixup):
            return None
        (span, wanted), waveforms = self._partners(step), {}
        width = self._width_before(self._steps.later[self._steps.later.index(step) :])
        for stream in self._chain.streams:
            assert stream.partners
            waveforms[stream], errors = stream.partners.load(span.request(stream.partners, width))
            wanted &= ~stream.partners.report(span.rows, errors, "utterance", "It is not mixed in.")
        weights = step.augmentation.weights(self._draws[step].only(wanted))
        return Mixed(span, wanted, weights, step.augmentation.labels == "union", waveforms)

    def _effect(self, step: Step, stream: Stream) -> Effect | BatchEffect:
        if not (step == self._steps.mixup and (mixed := self.mixed)):
            return self._effects[step]
        other = mixed.waveforms[stream]
        return BatchEffect(lambda rows: blend(rows.samples, other, tf.where(rows.usable, mixed.weights, 1)))

    def load(self, stream: Stream, features: FrontEnd | None, masks: bool) -> tuple[tf.Tensor, tf.Tensor]:
        """The padded rows or their features, and for each row what failed, or "". The first stream leads the others."""
        later = [step for step in self._steps.later if stream.is_input or not step.augmentation.corrupts]
        masking, effects = self._steps.masking if masks and features else [], self._filling
        request = self._span.request(stream.reader, self._width_before(later))
        if self._chain.context.native:
            count, fused = count_fusable([step.augmentation for step in later]), None
            effects, later = [*effects, *(self._effects[step] for step in later[:count])], later[count:]
            if masking and not (later or masking[0].augmentation.time_warp) and features and self._can_fuse(features):
                step, *masking = masking
                spec = step.augmentation
                fused = spec.masks(self._draws[step], features.num_frames(self._lengths), features.num_bins), spec.fill
            if effects or fused:
                request, effects = request._replace(op=fused_load_op(effects, fused)), []
        is_fused = not (later or effects)
        values, errors = stream.reader.load(request, features if is_fused else None)
        values = tf.ensure_shape(values, [None, None, *(features.frame_shape if is_fused and features else ())])
        usable = self._real & tf.equal(errors, "")
        if not is_fused:
            values = self._apply(later, effects, stream, values, usable)
            values = features.batch(values, tf.where(usable, self._lengths, 0))[0] if features else values
        if features and not features.kernel_inputs():
            values, errors = _finite(values, errors, usable)
        if features and masking:
            values = self.masked(values, self.real_frames(features), tf.equal(errors, ""), masking)
        return values, errors

    def real_frames(self, features: FrontEnd) -> tf.Tensor:
        """Those before the silence that a crop or the front end adds."""
        return features.real_frames(self._sounding)

    def _can_fuse(self, features: FrontEnd) -> bool:
        """Whether the load op can set the masks. It takes the mean of all frames, so none may be padding."""
        pads = any(isinstance(item, Crop) and item.short == "pad" for item, _ in self._steps.all)
        return bool(features.kernel_inputs()) and not (pads or features.frames_for(0) > 1)

    def _apply(
        self, steps: list[Step], due: list[Effect], stream: Stream, samples: tf.Tensor, usable: tf.Tensor
    ) -> tf.Tensor:
        """The effects that are `due`, and then the steps."""
        lengths, ids = self._span.lengths, partial(stream.reader.table.ids, self._span.rows)
        for number, step in enumerate(steps):
            if isinstance(effect := self._effect(step, stream), Effect):
                due = [*due, effect]
                continue
            if due:
                samples = apply_to_rows(due, samples, tf.where(usable, lengths, 0), self._width_before(steps[number:]))
            samples = tf.ensure_shape(samples, [None, None])
            samples = effect.apply(Padded(samples, usable, self._width_before(steps[number + 1 :]), ids))
            due, lengths = [], self._after[step]
        return apply_to_rows(due, samples, tf.where(usable, lengths, 0), self.width) if due else samples

    def masked(
        self, features: tf.Tensor, frames: tf.Tensor, usable: tf.Tensor, steps: Sequence[Step] = ()
    ) -> tf.Tensor:
        """Padded features after these SpecAugments or all, which keep to the first `frames` of each row."""
        for step in steps or self._steps.masking:
            features = step.augmentation.batch(features, tf.cast(frames, tf.int64), self._draws[step].only(usable))
        return features

    def timeline(self, of_partners: bool = False) -> Timeline:
        """It follows the splices of the first stream, so that has to be loaded."""

        def moves() -> list[Move | Spliced]:
            first, filling, steps = [self._span.move()], self._filling, self._steps.later
            if of_partners and (mixed := self.mixed) and self._steps.mixup:
                first, filling = [mixed.span.move(), Move(size=mixed.span.lengths)], []
                steps = steps[steps.index(self._steps.mixup) :]
            effects = [*filling, *(self._effects[step] for step in steps if step in self._effects)]
            return [*first, *(move for effect in effects for move in effect.moves())]

        return Timeline(moves, self._lengths, self._chain.context.sample_rate)

    def told(self, frames_and_bins: tuple[tf.Tensor, int] | None) -> dict[str, Told]:
        """What each augmentation drew, by its name."""
        told = {}
        for step in self._steps.all:
            item, draw = step.augmentation, self._draws[step]
            if frames_and_bins and step in self._steps.masking:
                own = item.told_masks(draw, tf.cast(frames_and_bins[0], tf.int64), frames_and_bins[1])
            else:
                own = item.told(draw, self._before.get(step, self._lengths), self._chain.context)
            if step == self._steps.crop:
                own["start_seconds"] = self._span.move().offset
            if step == self._steps.mixup:
                span, wanted = self._partners(step)
                draw, ids = draw.only(wanted), tf.where(wanted, self._chain.table.ids(span.rows), np.array(b"", object))
                own = {"weight": item.weights(draw), "partner": ids, "partner_start_seconds": span.move().offset}
            told[step.name] = {"applied": draw.applied, **own}
        return told
