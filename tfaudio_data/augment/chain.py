"""All that happens to an utterance between its record and its row in a batch.

As much as possible happens in the load op, while the utterance is in the CPU's cache: a leading Speed and RandomCrop
change what it reads, and the mixing that follows, the features and their masks are done in its loop. What comes
after anything else works on the padded batch, row by row, so that no result depends on the other rows.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence, Set
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from ..frontends.base import FrontEnd
from ..ops.keys import as_rank
from ..ops.load import Request
from ..plan.lengths import SPEED_UNIT, resampled_length
from .base import Augmentation, Context, Draw, Step, draws
from .crop import RandomCrop
from .effects import MAX_SOURCES, MAX_STEPS, Effect, apply_to_rows, fused_load_op
from .gain import Gain
from .outcomes import Choice, Outcomes
from .python import PythonAugmentation
from .sounds import FromCorpus
from .spec_augment import SpecAugment
from .speed import Speed, arrays_of

Load = Callable[[Request, FrontEnd | None], tuple[tf.Tensor, tf.Tensor]]


def _steps(augment: Sequence[Any]) -> list[Step]:
    steps, seen = [], Counter[str]()
    for item in augment:
        if isinstance(item, type) or not callable(item):
            raise ValueError(
                "Each of augment must be an augmentation such as Gain(-6, 6), or a function "
                f"f(waveform, sample_rate, rng), but one is {item!r}."
            )
        augmentation = item if isinstance(item, Augmentation) else PythonAugmentation(item)
        steps.append(Step(augmentation, seen[type(augmentation).__name__]))
        seen[type(augmentation).__name__] += 1
    return steps


def _take_leading(steps: list[Step], kind: type) -> Step | None:
    """Removes the first step if it is of this kind. A gain is the same before and after it, so it does not count."""
    first = next((step for step in steps if not isinstance(step.augmentation, Gain)), None)
    if first is None or not isinstance(first.augmentation, kind):
        return None
    steps.remove(first)
    return first


def _count_fusable(steps: list[Step]) -> int:
    """How many of the first steps the load op can do."""
    sources = 0
    for count, (augmentation, _) in enumerate(steps):
        sources += isinstance(augmentation, FromCorpus)
        if not augmentation.mixes or sources > MAX_SOURCES or count == MAX_STEPS - 1:  # one is kept for the crop
            return count
    return len(steps)


def _times(speeds: Any, factors: Any) -> Any:
    return (speeds * factors + SPEED_UNIT // 2) // SPEED_UNIT


class Chain:
    """`speeds` are in thousandths. `keys` are uint64, one for each utterance and pass.

    Attributes:
        augment: As it was given.
        probabilities: Of each outcome that `possible_lengths` lists.
        speed_range: The lowest and the highest speed that the load op is asked for, in thousandths.
        python_names: The augmentations that run Python.
        remote_readers: What else needs Python in the graph.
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
        self._speeds, self._up, self._features = np.array(speeds, np.int64), sample_rate * SPEED_UNIT, features
        self._context = Context(sample_rate, decoder == "native", on_error)
        if isinstance(augment, str | Set) or not isinstance(augment, Iterable):
            raise ValueError(f"augment must be a list such as [Gain(-6, 6), SpecAugment()], but is {augment!r}.")
        self.augment = tuple(augment)
        self._steps = _steps(self.augment)
        self._masking = [step for step in self._steps if isinstance(step.augmentation, SpecAugment)]
        if self._masking and features is None:
            raise ValueError("SpecAugment works on features, but features is None. Pass one such as LogMel(80).")
        self._later = [step for step in self._steps if step not in self._masking]
        if self._later and isinstance(features, str):
            raise ValueError(f"{self._later[0].augmentation} needs waveforms, but features is {features!r}.")
        self._speed, self._crop = _take_leading(self._later, Speed), _take_leading(self._later, RandomCrop)
        self._resizing = [step for step in (self._crop, *self._later) if step and step.augmentation.changes_length]
        self.python_names = [item.name for item, _ in self._steps if isinstance(item, PythonAugmentation)]
        for augmentation, _ in self._steps:
            augmentation.prepare(self._context)
        self.remote_readers = [
            f"the file cache for the corpus of {type(item).__name__}"
            for item, _ in self._steps
            if isinstance(item, FromCorpus) and item.reads_with_python(self._context)
        ]

        values, probabilities = self._speeds, np.full(len(speeds), 1 / len(speeds))
        if self._speed:
            factors = Choice.of(self._speed.augmentation)
            values, probabilities = (
                _times(values[:, None], factors.values),
                probabilities[:, None] * factors.probabilities,
            )
        reading = Choice.among(values, probabilities, is_rate=True)
        self._outcomes = Outcomes([reading, *(Choice.of(augmentation) for augmentation, _ in self._resizing)])
        self.probabilities = self._outcomes.probabilities
        self.speed_range = int(values.min()), int(values.max())

    def describe(self) -> dict[str, Any]:
        """The settings that change the data, by argument."""
        return {"speeds": (self._speeds / SPEED_UNIT).tolist(), "augment": [repr(item) for item, _ in self._steps]}

    def _lengths_read(self, num_samples: Any, speeds: Any, rates: Any) -> Any:
        return arrays_of(num_samples).maximum(resampled_length(num_samples, self._up, rates * speeds), 1)

    def possible_lengths(self, num_samples: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """[outcomes, utterances] of final samples, from int64 vectors. They never fall as `num_samples` rises."""
        later = [partial(item.new_lengths, sample_rate=self._context.sample_rate) for item, _ in self._resizing]
        return self._outcomes.lengths(num_samples, [partial(self._lengths_read, rates=rates), *later])

    def _speeds_read(self, keys: tf.Tensor, drawn: dict[Step, Draw]) -> tf.Tensor:
        speeds = tf.gather(self._speeds, as_rank(keys) % len(self._speeds))
        return _times(speeds, drawn[self._speed].outcome) if self._speed else speeds

    def speeds(self, keys: tf.Tensor) -> tf.Tensor:
        """In thousandths: the product of the one of `speeds` and those of each Speed."""
        drawn = draws([step for step in self._steps if isinstance(step.augmentation, Speed)], keys)
        speeds = self._speeds_read(keys, drawn)
        for step in self._later:
            speeds = _times(speeds, drawn[step].outcome) if step in drawn else speeds
        return speeds

    def lengths(self, num_samples: tf.Tensor, rates: tf.Tensor, keys: tf.Tensor | None) -> tf.Tensor:
        """The final samples; without keys, the most that any draw gives."""
        rate = self._context.sample_rate
        if keys is None:
            lengths = self._lengths_read(num_samples, self.speed_range[0], rates)
            for item, _ in self._resizing:
                lengths = tf.reduce_max(item.new_lengths(lengths[..., None], Choice.of(item).values, rate), -1)
            return lengths
        drawn = draws([step for step in (self._speed, *self._resizing) if step], keys)
        lengths = self._lengths_read(num_samples, self._speeds_read(keys, drawn), rates)
        for step in self._resizing:
            lengths = step.augmentation.new_lengths(lengths, drawn[step].outcome, rate)
        return lengths

    def _to_read(self, request: Request, keys: tf.Tensor, drawn: dict[Step, Draw]) -> tuple[Request, list[Effect]]:
        """The request with the speeds and the crop in it, and what the crop leaves to do."""
        records, speeds = dict(request.records), self._speeds_read(keys, drawn)
        effects: list[Effect] = []
        records |= {"up": tf.fill(tf.shape(keys), np.int64(self._up)), "down": records["sample_rate"] * speeds}
        if self._resizing:
            whole = self._lengths_read(records["num_samples"], speeds, records["sample_rate"])
            records["length"] = tf.where(records["length"] > 0, whole, 0)
        if self._crop:
            records, effects = self._crop.augmentation.narrow(records, drawn[self._crop], self._context.sample_rate)
        if any(item.changes_length for item, _ in self._later):
            request = request._replace(width=tf.maximum(tf.reduce_max(records["length"]), 1))
        return request._replace(records=records), effects

    def load(
        self, load: Load, request: Request, keys: tf.Tensor, ids: Callable[[], tf.Tensor]
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The padded inputs, and for each row what failed, or "". A record's `length` is final, and 0 in filler."""
        features, width, real = self._features, request.width, request.records["length"] > 0
        drawn = {step: draw.only(real) for step, draw in draws(self._steps, keys).items()}
        request, effects = self._to_read(request, keys, drawn)
        lengths, later, masking = request.records["length"], self._later, self._masking

        if self._context.native:
            count, masks = _count_fusable(later), None
            effects += [step.augmentation.effect(drawn[step], lengths, self._context) for step in later[:count]]
            later = later[count:]
            if (
                masking
                and not later
                and not masking[0].augmentation.time_warp
                and features
                and features.kernel_inputs()
            ):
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
        for step, draw in draws(self._masking, keys).items():
            features = step.augmentation.batch(features, tf.cast(frames, tf.int64), draw.only(frames > 0))
        return features
