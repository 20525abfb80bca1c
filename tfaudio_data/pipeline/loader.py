"""A vector of references to a batch."""

from collections.abc import Mapping

import tensorflow as tf

from ..augment.base import Context
from ..augment.chain import Chain
from ..augment.steps import Steps
from ..augment.timeline import Timeline
from ..order.schedule import Rows, Schedule
from ..plan.lengths import SPEED_UNIT
from ..reader.table import Table
from ..targets import target
from .inputs import inputs_for
from .selected import Selected
from .settings import Settings, lengths_key

Batch = dict[str, tf.Tensor]


class Loader:
    """`python` names what needs Python in the graph."""

    def __init__(self, table: Table, selected: Selected, schedule: Schedule, steps: Steps, settings: Settings) -> None:
        content, decoder = settings.content, settings.runtime.decoder
        context = Context(content.sample_rate, decoder == "native", settings.selection.on_error)
        self._chain = chain = Chain(steps, schedule.lengths, content.front_end, context)
        self._schedule, self._targets = schedule, selected.targets
        self.inputs = inputs_for(table, selected.stored, schedule, chain, settings)
        self._label_widths = {
            name: schedule.tasks.widest(lookup.longest)
            for name, lookup in self._targets.items()
            if lookup.longest is not None
        }
        self.python = [f"the augmentation {name}" for name in steps.python_names] + chain.remote_readers
        self.python += ["the file cache"] * self.inputs.reader.staging.uses_python
        self.python += [f'decoder="{decoder}"'] * (decoder != "native")

    def outline(self, step: Rows, usable: tf.Tensor | None = None) -> Batch:
        """All of a batch that needs no audio. Without `usable`, no row fails."""
        usable = step.wanted if usable is None else usable
        speeds = self._schedule.lengths.speeds(step.keys)
        batch = {
            "input_lengths": tf.cast(self.inputs.lengths(step, usable), tf.int32),
            "index": tf.where(step.real, step.rows, -1),
            "speed": tf.where(step.real, tf.cast(speeds / SPEED_UNIT, tf.float32), 1),
            "weight": tf.cast(usable, tf.float32),
        }
        for name, lookup in self._targets.items():
            lengths = lookup.lengths(step.rows, step.label_keys, step.lengths)
            batch[lengths_key(name)] = tf.where(usable, tf.cast(lengths, tf.int32), 0)
        return batch

    def __call__(self, *task: tf.Tensor) -> Batch:
        step = self._schedule.rows_of(*task)
        inputs, errors = self.inputs(step)
        failed = self.inputs.reader.report(step.rows, errors, "utterance", "It is skipped, with weight 0.")
        usable = step.wanted & ~failed
        batch = {"inputs": inputs, **self.outline(step, usable)}
        timeline = Timeline(list, step.lengths, self._schedule.lengths.sample_rate)
        for name, lookup in self._targets.items():
            lengths = tf.cast(batch[lengths_key(name)], tf.int64)
            is_fixed = step.bucket is not None and name in self._label_widths
            width = tf.gather(self._label_widths[name], step.bucket) if is_fixed else tf.reduce_max(lengths)
            # CTC kernels fail on a width of 0.
            values = lookup(
                target.Rows(step.rows, usable, step.label_keys, lengths, tf.maximum(width, 1), timeline, {})
            )
            by_suffix = values if isinstance(values, Mapping) else {"": values}
            batch |= {name + suffix: each for suffix, each in by_suffix.items()}
        return batch
