"""A vector of references to a batch."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from ..augment.base import Told
from ..augment.chain import Drawn
from ..augment.mixup import blend
from ..augment.steps import Steps
from ..order.schedule import Rows, Schedule
from ..plan.lengths import SPEED_UNIT
from ..reader.table import Table
from ..targets import target
from .rows_sources import Sources
from .selected import Selected
from .settings import Settings, lengths_key

Batch = dict[str, tf.Tensor]
_SKIPPED = "It is skipped, with weight 0."


def _silenced(values: tf.Tensor, failed: tf.Tensor) -> tf.Tensor:
    rows = tf.reshape(failed, [-1] + [1] * (values.shape.rank - 1))
    return tf.cond(tf.reduce_any(failed), lambda: tf.where(rows, 0.0, values), lambda: values)


def _with_width(values: tf.Tensor, width: int) -> tf.Tensor:
    return tf.ensure_shape(values, [None, width, *values.shape[2:]])


class Loader:
    """`python` names what needs Python in the graph."""

    def __init__(self, table: Table, selected: Selected, schedule: Schedule, steps: Steps, settings: Settings) -> None:
        self._schedule, self._lookups, self._content = schedule, selected.targets, settings.content
        self._sources = sources = Sources(table, selected, schedule, steps, settings)
        self.inputs, self._steps = sources.inputs, steps
        self._exact = steps.exact_length(settings.content.sample_rate)
        self._longest = {name: each.longest for name, each in self._lookups.items() if each.longest is not None}
        self._label_widths = {name: schedule.tasks.widest(longest) for name, longest in self._longest.items()}
        self.python = [f"the augmentation {name}" for name in steps.python_names] + sources.chain.remote_readers
        self.python += ["the file cache"] * any(reader.staging.uses_python for reader in sources.readers)
        self.python += [f'decoder="{settings.runtime.decoder}"'] * (settings.runtime.decoder != "native")

    def ahead(self, tasks: tf.data.Dataset) -> tf.data.Dataset:
        """Tells the file cache what is to come."""
        for reader in self._sources.readers:
            tasks = reader.staging.ahead(tasks)
        return tasks

    def _width(self, step: Rows) -> tf.Tensor:
        """The samples in a padded row."""
        if self._exact:
            return tf.constant(self._exact, tf.int64)
        if step.bucket is not None:
            return tf.gather(self._schedule.buckets.boundaries, step.bucket)
        return tf.maximum(tf.reduce_max(step.lengths), 1)

    def _drawn(self, step: Rows) -> Drawn:
        return Drawn(self._sources.chain, step.rows, step.lengths, self._width(step), step.keys)

    def outline(self, step: Rows, usable: tf.Tensor | None = None) -> Batch:
        """All of a batch that needs no audio. Without `usable`, no row fails."""
        usable = step.wanted if usable is None else usable
        speeds = self._schedule.lengths.speeds(step.keys)
        batch = {
            "input_lengths": tf.cast(self.inputs.lengths(step, usable, self._width(step)), tf.int32),
            "index": tf.where(step.real, step.rows, -1),
            "speed": tf.where(step.real, tf.cast(speeds / SPEED_UNIT, tf.float32), 1),
            "weight": tf.cast(usable, tf.float32),
        }
        for name, lookup in self._lookups.items():
            lengths = lookup.lengths(step.rows, step.label_keys, step.lengths)
            batch[lengths_key(name)] = tf.where(usable, tf.cast(lengths, tf.int32), 0)
        return batch

    def explain(self, step: Rows) -> dict[str, Told]:
        """What each augmentation drew for each row."""
        drawn = self._drawn(step)
        return drawn.told(self.inputs.frames_and_bins(step, drawn))

    def __call__(self, *task: tf.Tensor) -> Batch:
        step = self._schedule.rows_of(*task)
        drawn, audio = self._drawn(step), {}
        inputs, errors = self.inputs(step, drawn)
        failed = self.inputs.reader.report(step.rows, errors, "utterance", _SKIPPED)
        for field, signal in self._sources.audio.items():
            audio[field], errors = signal.load(drawn)
            noun = "utterance" if field is None else f'the audio field "{field}" of utterance'
            failed |= signal.reader.report(step.rows, tf.where(failed, np.array(b"", object), errors), noun, _SKIPPED)
        if len(self._sources.chain.streams) > 1 or audio:  # a row is silent in all streams if it failed in one
            inputs, audio = tf.nest.map_structure(lambda each: _silenced(each, failed), (inputs, list(audio.values())))
            audio = dict(zip(self._sources.audio, audio, strict=True))
        if self._exact:
            features = self._content.front_end
            inputs = _with_width(inputs, features.frames_for(self._exact) if features else self._exact)
        usable = step.wanted & ~failed
        batch = {"inputs": inputs, **self.outline(step, usable)}
        for name in self._lookups:
            lengths = tf.cast(batch[lengths_key(name)], tf.int64)
            width = self._label_width(name, step, lengths)
            rows = target.Rows(step.rows, usable, step.label_keys, lengths, width, drawn.timeline(), audio)
            batch |= {name + suffix: values for suffix, values in self._values(name, rows, drawn).items()}
        return batch

    def _static_width(self, name: str) -> int | None:
        """Of a sequence, if all rows are equally long."""
        if not self._exact or not (name in self._longest or self._lookups[name].follows_audio):
            return None
        if name in self._longest:
            return max(1, int(self._longest[name][self._schedule.keep].max()))
        with tf.init_scope():
            row, key = tf.zeros([1], tf.int64), tf.zeros([1], tf.uint64)
            return max(1, int(self._lookups[name].lengths(row, key, row + self._exact)[0]))

    def _label_width(self, name: str, step: Rows, lengths: tf.Tensor) -> tf.Tensor:
        if static := self._static_width(name):
            return tf.constant(static, tf.int64)
        if self._lookups[name].follows_audio:
            lengths = self._lookups[name].lengths(step.rows[:1], step.label_keys[:1], self._width(step)[None])
        elif step.bucket is not None and name in self._label_widths:
            lengths = tf.gather(self._label_widths[name], step.bucket)
        return tf.maximum(tf.cast(tf.reduce_max(lengths), tf.int64), 1)  # CTC kernels fail on a width of 0

    def _values(self, name: str, rows: target.Rows, drawn: Drawn) -> Batch:
        """By suffix."""

        def of(rows: target.Rows) -> Batch:
            values = self._lookups[name](rows)
            return dict(values) if isinstance(values, Mapping) else {"": values}

        values = of(rows)
        # Audio is mixed before it gets here.
        if (mixed := drawn.mixed) and not getattr(self._content.labels[name], "audio_fields", ()):
            usable = rows.usable & mixed.wanted
            partners = {"index": mixed.span.rows, "usable": usable, "lengths": tf.where(usable, rows.lengths, 0)}
            others = of(dataclasses.replace(rows, **partners, timeline=drawn.timeline(of_partners=True)))
            for suffix, own in values.items():
                other = others[suffix]
                values[suffix] = _union(own, other, usable) if mixed.unites else blend(own, other, mixed.weights)
        width = self._static_width(name)
        return {suffix: _with_width(each, width) if width else each for suffix, each in values.items()}


def _union(own: tf.Tensor, other: tf.Tensor, mixed: tf.Tensor) -> tf.Tensor:
    return tf.where(tf.reshape(mixed, [-1] + [1] * (own.shape.rank - 1)), tf.maximum(own, other), own)
