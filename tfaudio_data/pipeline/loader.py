"""A vector of references to a batch."""

from collections.abc import Mapping

import tensorflow as tf

from ..errors import REMEDY
from ..ops.keys import Purpose
from ..ops.library import fail
from ..plan.lengths import SPEED_UNIT
from .inputs import Inputs, Loaded
from .order import Order
from .references import References
from .table import Table
from .targets import Targets

Batch = dict[str, tf.Tensor]
KEYS = ("inputs", "input_lengths", "index", "speed", "weight")


def lengths_key(name: str) -> str:
    return "label_lengths" if name == "labels" else f"{name}_lengths"


class Loader:
    def __init__(
        self,
        references: References,
        table: Table,
        order: Order,
        inputs: Inputs,
        targets: Mapping[str, Targets],
        on_error: str,
    ) -> None:
        self._references, self._table, self._order = references, table, order
        self._inputs, self._targets, self._on_error = inputs, targets, on_error
        self._label_widths = {name: order.widest(target.lengths) for name, target in targets.items()}

    def _report(self, loaded: Loaded, rows: tf.Tensor) -> tf.Tensor:
        """Raises or prints what failed. Returns which rows did, for what has to wait for that."""
        failed = tf.not_equal(loaded.errors, "")

        def tell() -> tf.Tensor:
            ending = f". {REMEDY}" if self._on_error == "raise" else ". It is skipped, with weight 0."
            lines = tf.strings.join([loaded.paths, ': utterance "', self._table.ids(rows), '" ', loaded.errors, ending])
            message = tf.strings.reduce_join(tf.gather(lines, tf.where(failed)[:, 0]), separator="\n")
            skips = self._on_error == "skip"
            told = tf.raw_ops.PrintV2(input=message, output_stream="stderr") if skips else fail(message)
            with tf.control_dependencies([told]):
                return tf.identity(failed)

        return tf.cond(tf.reduce_any(failed), tell, lambda: failed)

    def __call__(self, epoch: tf.Tensor, references: tf.Tensor) -> Batch:
        keys, real, filled = self._references.keys(epoch), references >= 0, tf.maximum(references, 0)
        rows, draws = self._references.rows(filled), self._references.draw(filled, keys[Purpose.SPEED])
        bucket = self._order.bucket(references, keys) if self._order.fixed_shapes else None
        loaded = self._inputs(rows, real, draws, bucket)
        usable = real & ~self._report(loaded, rows)
        batch = {
            "inputs": loaded.inputs,
            "input_lengths": tf.cast(loaded.lengths, tf.int32),
            "index": tf.where(real, rows, -1),
            "speed": tf.where(real, tf.cast(self._references.chain.speeds(draws) / SPEED_UNIT, tf.float32), 1),
            "weight": tf.cast(usable, tf.float32),
        }
        for name, targets in self._targets.items():
            width = None if bucket is None else tf.gather(self._label_widths[name], bucket)
            label_draws = self._references.draw(filled, keys[Purpose.LABELS])
            batch[name], batch[lengths_key(name)] = targets(rows, label_draws, usable, width)
        return batch
