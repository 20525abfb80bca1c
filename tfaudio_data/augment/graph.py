"""Any TensorFlow function as an augmentation."""

import re
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from ..ops.library import fail
from .base import Augmentation, Context, Draw, Told, below
from .effects import Effect
from .python import check_signature, name_of

_SIGNATURE = tf.TensorSpec([None], tf.float32), tf.TensorSpec([2], tf.int32)
_UNSEEDED = re.compile(r"Random|Stateful|Rng|Multinomial|(Parameterized)?TruncatedNormal")


class GraphAugmentation(Augmentation):
    """Calls `function(waveform, seed)` in the graph for each utterance. It has to keep the length.

    `waveform` is float32, without padding. `seed` is int32 `[2]`, from the utterance's key, for the functions
    `tf.random.stateless_*`. As a corruption, it changes the input alone and no target.
    """

    type_name = "GraphAugmentation"
    num_uniform = 2

    def __init__(self, function: Callable[..., Any], *, probability: float = 1.0) -> None:
        check_signature(function, ["waveform", "seed"])
        self.function, self.name = function, name_of(function)
        super().__init__(probability, function=self.name)
        with tf.init_scope():
            self._traced = tf.function(lambda waveform, seed: function(waveform, seed), input_signature=_SIGNATURE)
            concrete = self._traced.get_concrete_function()
        result, graph = concrete.structured_outputs, concrete.graph.as_graph_def()
        if not tf.is_tensor(result) or not result.dtype.is_floating or result.shape.rank not in (None, 1):
            raise ValueError(f"{self.name} must return one waveform of floats, but returns {result!r}.")
        ops = {node.op for nodes in (graph.node, *(each.node_def for each in graph.library.function)) for node in nodes}
        if unseeded := sorted(filter(_UNSEEDED.match, ops)):
            raise ValueError(
                f"{self.name} draws with {unseeded[0]}, so a run could be neither repeated nor resumed. "
                "Use tf.random.stateless_* with the seed that it gets."
            )
        self.uses_python = any("PyFunc" in op for op in ops)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (type(self), self.function, self.probability)

    def _seeds(self, draw: Draw) -> tf.Tensor:
        return tf.cast(below(draw.uniform, 2**31), tf.int32)

    def effect(self, draw: Draw, lengths: tf.Tensor, context: Context) -> Effect:
        seeds = self._seeds(draw)

        def changed(row: tf.Tensor, waveform: tf.Tensor) -> tf.Tensor:
            result = tf.cast(self._traced(waveform, seeds[row]), tf.float32)
            keeps_length = tf.equal(tf.rank(result), 1) & tf.equal(tf.size(result), tf.size(waveform))

            def refuse() -> tf.Tensor:
                sizes = tf.strings.format("{} samples into {}", (tf.size(waveform), tf.shape(result)))
                resized = "must keep the length, but made " + sizes + ". PythonAugmentation can declare another."
                cause = tf.where(keeps_length, "returned NaN or infinite samples.", resized)
                with tf.control_dependencies([fail(f"The augmentation {self.name} " + cause)]):
                    return tf.identity(waveform)

            return tf.cond(keeps_length & tf.reduce_all(tf.math.is_finite(result)), lambda: result, refuse)

        return Effect(draw.applied, changed)

    def told(self, draw: Draw, lengths: tf.Tensor, context: Context) -> Told:
        return {"seed": self._seeds(draw)}


def _rebuilt(kind: type, function: Callable[..., Any], probability: float) -> GraphAugmentation:
    return kind(function, probability=probability)
