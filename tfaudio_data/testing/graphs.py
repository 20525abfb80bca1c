"""Assertions that a graph computes the same when it is traced, serialized or exported."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from ..exporting.export import export
from ..exporting.formats import load_export, read_settings, settings_path
from ..frontends.names import front_end
from ..indexing.paths import PathLike
from ..ops.resample import resample
from .sources import assert_same, batches_of, dataset_of, is_stream
from .synthetic import synthetic_utterances


def _refuse_python(graph: Any) -> None:
    nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
    if ops := sorted({node.op for node in nodes if "PyFunc" in node.op}):
        raise AssertionError(f"The graph calls Python ({', '.join(ops)}), so no other process can run it.")


def _tensors(args: Sequence[Any]) -> Any:
    return tf.nest.map_structure(lambda arg: tf.constant(arg) if isinstance(arg, np.ndarray) else arg, tuple(args))


def _traced(function: Callable[..., Any], args: Any, jit_compile: bool = False) -> tuple[Any, list[tf.Tensor]]:
    """With sizes that are not known, as in a dataset of utterances. Returns it and the tensors that it takes."""
    flat = tf.nest.flatten(args)
    tensors = [arg for arg in flat if isinstance(arg, tf.Tensor)]

    def call(*inputs: tf.Tensor) -> Any:
        given = iter(inputs)
        return function(
            *tf.nest.pack_sequence_as(args, [next(given) if isinstance(arg, tf.Tensor) else arg for arg in flat])
        )

    specs = [tf.TensorSpec([None] * tensor.shape.rank, tensor.dtype) for tensor in tensors]
    traced = tf.function(call, input_signature=specs, jit_compile=jit_compile)
    try:
        traced.get_concrete_function()
    except Exception as error:
        raise AssertionError(f"It cannot be traced for inputs of any size: {error}") from error
    return traced, tensors


def assert_eager_equals_graph(
    function: Callable[..., Any], *args: Any, rtol: float = 1e-5, atol: float = 1e-5, jit_compile: bool = False
) -> None:
    """`function(*args)` gives the same eagerly and in a `tf.function` that knows the ranks, but not the sizes.

    Arrays and tensors in `args`, also in dicts, are the graph's inputs; other values are constants.
    """
    args, before = _tensors(args), tf.config.functions_run_eagerly()
    try:
        tf.config.run_functions_eagerly(True)
        eager = function(*args)
        tf.config.run_functions_eagerly(False)
        traced, tensors = _traced(function, args, jit_compile)
        assert_same(eager, traced(*tensors), "Eager and graph differ", rtol, atol)
    finally:
        tf.config.run_functions_eagerly(before)


def assert_serializable(subject: Any, *args: Any, epoch: int = 0) -> None:
    """Its graph holds no Python, and gives the same bits after it was serialized and restored.

    Args:
        subject: A Pipeline or a dataset, as for the tf.data service; or a function of `args`, as for a SavedModel.
    """
    if not is_stream(subject):
        traced, tensors = _traced(subject, _tensors(args))
        concrete = traced.get_concrete_function()
        _refuse_python(concrete.graph.as_graph_def())
        module = tf.Module()
        module.call, module.state = traced, list(concrete.variables)
        with tempfile.TemporaryDirectory() as folder:
            try:
                tf.saved_model.save(module, folder)
            except (ValueError, AssertionError) as error:
                raise AssertionError(f"It cannot be saved: {error}") from error
            assert_same(traced(*tensors), tf.saved_model.load(folder).call(*tensors), "The restored graph differs")
        return
    dataset = dataset_of(subject, epoch)
    try:
        serialized = dataset._as_serialized_graph()
    except tf.errors.OpError as error:
        raise AssertionError(f"The dataset cannot be serialized: {error.message}") from error
    _refuse_python(tf.compat.v1.GraphDef.FromString(serialized.numpy()))
    restored = tf.data.experimental.from_variant(
        tf.raw_ops.DatasetFromGraph(graph_def=serialized), dataset.element_spec
    )
    assert_same(batches_of(dataset, epoch), batches_of(restored, epoch), "The restored dataset differs")


def _in_training(front: Any, waveform: tf.Tensor) -> Any:
    """A Pipeline runs a front end's `batch`: the native kernel, where there is one."""
    return front.batch(waveform[None], [len(waveform)])[0][0] if hasattr(front, "batch") else front(waveform)


def assert_export_equals_training(
    training: Any,
    path: PathLike | None = None,
    *,
    waveforms: Sequence[Any] | None = None,
    format: str | None = None,
    atol: float = 2e-3,
) -> None:
    """The exported graph gives the features that training sees.

    Args:
        training: A Pipeline, a front end or its name, or a function from a 1-D waveform to its features.
        path: The export. By default `training` is exported now, as a SavedModel unless `format` names another.
        waveforms: 1-D, at the rate that the export takes. By default a few synthetic ones.
    """
    front = training.features if is_stream(training) else front_end(training) if isinstance(training, str) else training
    if not callable(front):
        raise ValueError(f"The pipeline has no front end to compare: its features are {front!r}.")
    with tempfile.TemporaryDirectory() as folder:
        if path is None:
            export(training, path := Path(folder, "graph"), format=(format := format or "savedmodel"))
        serve = load_export(path, format)
        record = read_settings(path) if settings_path(Path(path)).is_file() else {}
        rate = getattr(front, "sample_rate", None)
        input_rate = record.get("input_rate") or rate or 16000
        if waveforms is None:
            made = synthetic_utterances(durations=(0.31, 1.0, 2.47), sample_rate=input_rate)
            waveforms = [utterance["waveform"] for utterance in made]
        for number, waveform in enumerate(np.asarray(waveform, np.float32) for waveform in waveforms):
            lengths = {"lengths": [len(waveform)]} if "lengths" in record.get("inputs", ()) else {}
            outputs = serve(waveform=waveform[None], **lengths)
            served = outputs.get("features", next(iter(outputs.values())))[0]
            seen = _in_training(front, resample(waveform, input_rate, rate or input_rate))
            assert_same(seen, served, f"Training and the export differ on waveform {number}", atol=atol)
