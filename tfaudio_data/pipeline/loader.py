"""A vector of references to a batch."""

from collections.abc import Mapping

import tensorflow as tf

from ..ops.keys import Purpose
from ..order.schedule import Schedule
from ..plan.lengths import SPEED_UNIT
from ..targets.lookup import Targets
from .inputs import Inputs

Batch = dict[str, tf.Tensor]
KEYS = ("inputs", "input_lengths", "index", "speed", "weight")


def lengths_key(name: str) -> str:
    return "label_lengths" if name == "labels" else f"{name}_lengths"


class Loader:
    def __init__(self, schedule: Schedule, inputs: Inputs, targets: Mapping[str, Targets]) -> None:
        self._references, self._tasks, self._lengths = schedule.references, schedule.tasks, schedule.lengths
        self.inputs, self._targets = inputs, targets
        self._label_widths = {name: schedule.tasks.widest(target.lengths) for name, target in targets.items()}

    def __call__(self, epoch: tf.Tensor, references: tf.Tensor) -> Batch:
        keys, real, filled = self._references.keys(epoch), references >= 0, tf.maximum(references, 0)
        rows, draws = self._references.rows(filled), self._references.draw(filled, keys[Purpose.SPEED])
        bucket = self._tasks.bucket(references, keys) if self._tasks.fixed_shapes else None
        loaded = self.inputs(rows, real, draws, bucket)
        usable = real & ~self.inputs.reader.report(rows, loaded.errors, "utterance", "It is skipped, with weight 0.")
        batch = {
            "inputs": loaded.inputs,
            "input_lengths": tf.cast(loaded.lengths, tf.int32),
            "index": tf.where(real, rows, -1),
            "speed": tf.where(real, tf.cast(self._lengths.speeds(draws) / SPEED_UNIT, tf.float32), 1),
            "weight": tf.cast(usable, tf.float32),
        }
        for name, targets in self._targets.items():
            width = None if bucket is None else tf.gather(self._label_widths[name], bucket)
            label_draws = self._references.draw(filled, keys[Purpose.LABELS])
            batch[name], batch[lengths_key(name)] = targets(rows, label_draws, usable, width)
        return batch
