"""A vector of references to a batch."""

import tensorflow as tf

from ..augment.base import Context
from ..augment.chain import Chain
from ..augment.steps import Steps
from ..order.schedule import Schedule
from ..plan.lengths import SPEED_UNIT
from ..reader.table import Table
from .inputs import inputs_for
from .selected import Selected
from .settings import Settings, lengths_key

Batch = dict[str, tf.Tensor]


class Loader:
    """`python` names what needs Python in the graph."""

    def __init__(self, table: Table, selected: Selected, schedule: Schedule, steps: Steps, settings: Settings) -> None:
        content, decoder = settings.content, settings.runtime.decoder
        context = Context(content.sample_rate, decoder == "native", settings.selection.on_error)
        chain = Chain(steps, schedule.lengths, content.front_end, context)
        self._schedule, self._targets = schedule, selected.targets
        self.inputs = inputs_for(table, selected.stored, schedule, chain, settings)
        self._label_widths = {name: schedule.tasks.widest(target.lengths) for name, target in self._targets.items()}
        self.python = [f"the augmentation {name}" for name in steps.python_names] + chain.remote_readers
        self.python += ["the file cache"] * self.inputs.reader.staging.uses_python
        self.python += [f'decoder="{decoder}"'] * (decoder != "native")

    def __call__(self, *task: tf.Tensor) -> Batch:
        step = self._schedule.rows_of(*task)
        loaded = self.inputs(step)
        failed = self.inputs.reader.report(step.rows, loaded.errors, "utterance", "It is skipped, with weight 0.")
        usable, speeds = step.wanted & ~failed, self._schedule.lengths.speeds(step.keys)
        batch = {
            "inputs": loaded.inputs,
            "input_lengths": tf.cast(loaded.lengths, tf.int32),
            "index": tf.where(step.real, step.rows, -1),
            "speed": tf.where(step.real, tf.cast(speeds / SPEED_UNIT, tf.float32), 1),
            "weight": tf.cast(usable, tf.float32),
        }
        for name, targets in self._targets.items():
            width = None if step.bucket is None else tf.gather(self._label_widths[name], step.bucket)
            batch[name], batch[lengths_key(name)] = targets(step.rows, step.label_keys, usable, width)
        return batch
