"""All that happens to an utterance between its record and its row in a batch.

As much as possible happens in the load op, while the utterance is in the CPU's cache: a leading Speed and RandomCrop
change what it reads, and the mixing that follows, the features and their masks are done in its loop. What comes
after anything else works on the padded batch, row by row, so that no result depends on the other rows.
"""

from collections.abc import Callable

import tensorflow as tf

from ..frontends.base import FrontEnd
from ..ops.load import Load, Request
from .base import Context, Draw, Step, draws
from .effects import MAX_SOURCES, MAX_STEPS, Effect, apply_to_rows, fused_load_op
from .lengths import Lengths
from .python import PythonAugmentation
from .sounds import FromCorpus
from .steps import Steps


def _count_fusable(steps: list[Step]) -> int:
    """How many of the first steps the load op can do."""
    sources = 0
    for count, (augmentation, _) in enumerate(steps):
        sources += isinstance(augmentation, FromCorpus)
        if not augmentation.mixes or sources > MAX_SOURCES or count == MAX_STEPS - 1:  # one is kept for the crop
            return count
    return len(steps)


class Chain:
    """`keys` are uint64, one for each utterance and pass.

    Attributes:
        remote_readers: What needs Python in the graph to read its corpus.
    """

    def __init__(self, steps: Steps, lengths: Lengths, features: FrontEnd | None, context: Context) -> None:
        self._steps, self._lengths, self._features, self._context = steps, lengths, features, context
        for augmentation, _ in steps.all:
            augmentation.prepare(context)
        self.remote_readers = [
            f"the file cache for the corpus of {item.type_name}"
            for item, _ in steps.all
            if isinstance(item, FromCorpus) and item.reads_with_python(context)
        ]

    def _to_read(self, request: Request, keys: tf.Tensor, drawn: dict[Step, Draw]) -> tuple[Request, list[Effect]]:
        """The request with the speeds and the crop in it, and what the crop leaves to do."""
        records, speeds = dict(request.records), self._lengths.speeds_read(keys, drawn)
        effects: list[Effect] = []
        records["down"] = records["sample_rate"] * speeds
        if self._steps.resizing:
            whole = self._lengths.read(records["num_samples"], speeds, records["sample_rate"])
            records["length"] = tf.where(records["length"] > 0, whole, 0)
        if self._steps.crop:
            records, effects = self._steps.crop.augmentation.narrow(
                records, drawn[self._steps.crop], self._context.sample_rate
            )
        if any(item.changes_length for item, _ in self._steps.later):
            request = request._replace(width=tf.maximum(tf.reduce_max(records["length"]), 1))
        return request._replace(records=records), effects

    def load(
        self, load: Load, request: Request, keys: tf.Tensor, ids: Callable[[], tf.Tensor]
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The padded inputs, and for each row what failed, or "". A record's `length` is final, and 0 in filler."""
        features, width, real = self._features, request.width, request.records["length"] > 0
        drawn = {step: draw.only(real) for step, draw in draws(self._steps.all, keys).items()}
        request, effects = self._to_read(request, keys, drawn)
        lengths, later, masking = request.records["length"], self._steps.later, self._steps.masking

        if self._context.native:
            count, masks = _count_fusable(later), None
            effects += [step.augmentation.effect(drawn[step], lengths, self._context) for step in later[:count]]
            later = later[count:]
            if masking and not (later or masking[0].augmentation.time_warp) and features and features.kernel_inputs():
                step, *masking = masking
                spec = step.augmentation
                masks = spec.masks(drawn[step], features.num_frames(lengths), features.num_bins), spec.fill
            if effects or masks:
                request, effects = request._replace(op=fused_load_op(effects, masks)), []
        inputs, errors = load(request, None if later or effects else features)

        usable = real & tf.equal(errors, "")
        lengths, drawn = tf.where(usable, lengths, 0), {step: draw.only(usable) for step, draw in drawn.items()}
        if later or effects:
            inputs, lengths = self._apply(later, effects, inputs, lengths, width, drawn, ids)
            inputs = features.batch(inputs, lengths)[0] if features else inputs
        if features:
            for step in masking:
                inputs = step.augmentation.batch(inputs, features.num_frames(lengths), drawn[step])
        return inputs, errors

    def _apply(
        self,
        steps: list[Step],
        effects: list[Effect],
        waveforms: tf.Tensor,
        lengths: tf.Tensor,
        width: tf.Tensor,
        drawn: dict[Step, Draw],
        ids: Callable[[], tf.Tensor],
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Applies the `effects` that are due and then the steps. Gives [B, width], and the new lengths."""
        context, before = self._context, lengths
        for step in steps:
            item, draw = step.augmentation, drawn[step]
            after = tf.where(lengths > 0, item.new_lengths(lengths, draw.outcome, context.sample_rate), 0)
            if isinstance(item, PythonAugmentation):
                if effects:
                    waveforms = apply_to_rows(effects, waveforms, before, tf.reduce_max(lengths))
                new_width = width if step == steps[-1] else tf.reduce_max(after)
                waveforms = item.batch(waveforms, lengths, after, new_width, draw, ids(), context)
                effects, before = [], after
            else:
                effects = [*effects, item.effect(draw, lengths, context)]
            lengths = after
        return apply_to_rows(effects, waveforms, before, width) if effects else waveforms, lengths

    def augment_stored(self, features: tf.Tensor, frames: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
        """Applies each SpecAugment to padded features that did not come from `load`."""
        for step, draw in draws(self._steps.masking, keys).items():
            features = step.augmentation.batch(features, tf.cast(frames, tf.int64), draw.only(frames > 0))
        return features
