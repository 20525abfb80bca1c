"""tf.data's transformations, for functions that are traced once and start at once.

The methods of `Dataset` trace their function at every call, and every new iterator sends it through
placement and Grappler. Together that idles the cores for half a second per epoch. These are the same
ops, given a concrete function that is marked as running on one device, which skips both.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import tensorflow as tf
from tensorflow.python.data.util import structure

Dataset: TypeAlias = tf.data.Dataset
Step = Callable[[Dataset], Dataset]
_variant = tf.data.experimental.to_variant


def _from_variant(variant: tf.Tensor, spec: Any, *made_of: object) -> Dataset:
    """It keeps `made_of`: a graph finds its Python functions only while the objects that traced them are alive."""
    dataset = tf.data.experimental.from_variant(variant, spec)
    dataset._tfaudio_made_of = made_of
    return dataset


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Tracing makes enough objects to set off a full collection, which takes 0.4 s with TensorFlow loaded."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Function:
    """`function`, traced for arguments with the given specs."""

    def __init__(self, function: Callable[..., Any], *specs: Any) -> None:
        def flat(*tensors: tf.Tensor) -> list[tf.Tensor]:
            result = function(*structure.from_tensor_list(specs, list(tensors)))
            self.spec = structure.type_spec_from_value(result)
            return structure.to_tensor_list(self.spec, result)

        traced = tf.function(flat, autograph=False, experimental_attributes={"experimental_ints_on_device": True})
        with _collector_paused():
            self._concrete = traced.get_concrete_function(*structure.get_flat_tensor_specs(specs))

    def _op(self, op: Callable[..., tf.Tensor], dataset: Dataset, spec: Any, **arguments: Any) -> Dataset:
        self._concrete.add_to_graph()
        variant = op(
            input_dataset=_variant(dataset),
            f=self._concrete,
            other_arguments=self._concrete.captured_inputs,
            output_types=structure.get_flat_tensor_types(spec),
            output_shapes=structure.get_flat_tensor_shapes(spec),
            **arguments,
        )
        return _from_variant(variant, spec, dataset, self)

    def map(self, dataset: Dataset) -> Dataset:
        return self._op(tf.raw_ops.MapDataset, dataset, self.spec)

    def parallel_map(self, dataset: Dataset, num_parallel_calls: int) -> Dataset:
        options = {"num_parallel_calls": num_parallel_calls, "deterministic": "true"}
        return self._op(tf.raw_ops.ParallelMapDatasetV2, dataset, self.spec, **options)

    def flat_map(self, dataset: Dataset) -> Dataset:
        return self._op(tf.raw_ops.FlatMapDataset, dataset, self.spec.element_spec)

    def parallel_interleave(self, dataset: Dataset, cycle_length: int) -> Dataset:
        options = {"cycle_length": cycle_length, "num_parallel_calls": cycle_length, "block_length": 1}
        options |= {"buffer_output_elements": 2, "prefetch_input_elements": cycle_length}
        return self._op(
            tf.raw_ops.ParallelInterleaveDatasetV4, dataset, self.spec.element_spec, deterministic="true", **options
        )

    def scan(self, dataset: Dataset, initial_state: tuple[tf.Tensor, ...]) -> Dataset:
        return self._op(tf.raw_ops.ScanDataset, dataset, self.spec[1], initial_state=list(initial_state))

    def reduce(self, dataset: Dataset, initial_state: tuple[tf.Tensor, ...]) -> list[tf.Tensor]:
        self._concrete.add_to_graph()
        return tf.raw_ops.ReduceDataset(
            input_dataset=_variant(dataset),
            initial_state=list(initial_state),
            other_arguments=self._concrete.captured_inputs,
            f=self._concrete,
            output_types=structure.get_flat_tensor_types(self.spec),
            output_shapes=structure.get_flat_tensor_shapes(self.spec),
        )


def unbatch(dataset: Dataset) -> Dataset:
    """For dense tensors, without the map that `Dataset.unbatch` puts in front."""
    spec = tf.nest.map_structure(lambda batch: tf.TensorSpec(batch.shape[1:], batch.dtype), dataset.element_spec)
    types, shapes = structure.get_flat_tensor_types(spec), structure.get_flat_tensor_shapes(spec)
    variant = tf.raw_ops.UnbatchDataset(input_dataset=_variant(dataset), output_types=types, output_shapes=shapes)
    return _from_variant(variant, spec, dataset)


def plain_options() -> tf.data.Options:
    options = tf.data.Options()
    options.experimental_optimization.apply_default_optimizations = False
    options.experimental_optimization.inject_prefetch = False
    # The ranks have divided the data already.
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    return options


def exact_options(threads: int) -> tf.data.Options:
    """For elements in a fixed order, on so many threads of the dataset's own; 0 for one on each core."""
    options = plain_options()
    options.deterministic = True
    # With autotuning, an iterator often idles for most of a second after its last element.
    options.autotune.enabled = False
    options.threading.private_threadpool_size = threads
    options.threading.max_intra_op_parallelism = 1
    return options
