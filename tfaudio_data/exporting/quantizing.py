"""A TFLite file with the model in int8. The front end stays in float, since 8 bits cannot hold a spectrum's range."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.lite.tools import flatbuffer_utils

from ..frontends.layer import FLOAT_SCOPE
from ..frontends.statistics import over_all
from ..pipeline.pipeline import Pipeline
from .formats import load_export, tflite_converter
from .graph import Graph

UTTERANCES = 500
MAX_SECONDS = 30
_OF_FRONT_END = ("features", "state")


def calibration_waveforms(pipeline: Pipeline, graph: Graph) -> list[np.ndarray]:
    """Utterances from all over the pipeline's corpus, with its augmentations, as the graph takes them."""
    rate = graph.input_rate or pipeline.sample_rate
    plain = over_all(pipeline, features=None, sample_rate=rate, shuffle=True, shuffle_shards=None)
    rows = (
        row.reshape(len(row), -1)[: min(length, MAX_SECONDS * rate), 0].copy()  # one channel
        for batch in plain.epoch(0).as_numpy_iterator()
        for row, length, weight in zip(batch["inputs"], batch["input_lengths"], batch["weight"], strict=True)
        if weight
    )
    return list(itertools.islice(rows, UTTERANCES))


def _batch(graph: Graph, waveform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if size := graph.num_samples:
        waveform = np.pad(waveform, (0, size))[:size]
    return np.tile(waveform, (graph.rows or 1, 1)), np.full(graph.rows or 1, len(waveform), np.int32)


def _of_one_length(graph: Graph, waveforms: list[np.ndarray]) -> list[np.ndarray]:
    """TFLite calibrates on one shape. A loop keeps an utterance's levels, and silence is what a `Clip` adds."""
    size = max(map(len, waveforms))
    if graph.num_samples or (graph.clip and not graph.clip.loops):
        return [np.pad(waveform, (0, size - len(waveform))) for waveform in waveforms]
    return [np.resize(waveform, size) for waveform in waveforms]


def _keep_in_float(debugger: Any, last_layers: list[str]) -> None:
    """Takes the measured ranges from the front end's tensors, and puts its ops on the list of those to leave alone.

    The list alone leaves pairs of ops that round to int8 and back. `last_layers` stay in float too.
    """
    model = flatbuffer_utils.read_model_from_bytearray(debugger.calibrated_model)
    tensors, ops = model.subgraphs[0].tensors, model.subgraphs[0].operators
    names = [each.name.decode() for each in tensors]
    last = {i for i, name in enumerate(names) if any(f"/{layer}/" in name for layer in last_layers)}
    kept = last | {i for i, name in enumerate(names) if FLOAT_SCOPE in name}
    # The graph's own outputs have lost the names of their scopes.
    kept |= {each.tensorIndex for each in model.signatureDefs[0].outputs if each.name.decode() in _OF_FRONT_END}
    kept |= {op.outputs[0] for op in ops if op.outputs[0] in model.subgraphs[0].outputs and last & set(op.inputs)}
    needed = {i for op in ops if op.outputs[0] not in kept for i in (*op.inputs, *op.outputs)}
    for i in set(range(len(tensors))) - needed:
        tensors[i].quantization = None
    debugger.calibrated_model = flatbuffer_utils.convert_object_to_bytearray(model)
    debugger.options = tf.lite.experimental.QuantizationDebugOptions(denylisted_nodes=[names[i] for i in kept])


def to_int8(graph: Graph, function: Any, path: Path, waveforms: list[np.ndarray]) -> dict[str, Any]:
    """Replaces the float file at `path`, and returns how well the two agree."""
    exact, float_bytes = load_export(path, "tflite"), path.stat().st_size
    samples = [graph.inputs(*_batch(graph, waveform)) for waveform in _of_one_length(graph, waveforms)]
    with tflite_converter(function) as converter:
        converter.optimizations, converter.representative_dataset = [tf.lite.Optimize.DEFAULT], lambda: samples
        # The debugger is TFLite's one public way to leave some ops in float.
        debugger = tf.lite.experimental.QuantizationDebugger(converter=converter)
        _keep_in_float(debugger, graph.model.ctc_layers if graph.model else [])
        path.write_bytes(debugger.get_nondebug_quantized_model())
    sizes = {"bytes": path.stat().st_size, "float_bytes": float_bytes}
    return {"type": "int8", **_agreement(graph, exact, load_export(path, "tflite"), waveforms), **sizes}


def _agreement(graph: Graph, exact: Any, rounded: Any, waveforms: list[np.ndarray]) -> dict[str, Any]:
    same, largest = [], 0.0
    for waveform in waveforms:
        expected, actual = (run(**graph.inputs(*_batch(graph, waveform))) for run in (exact, rounded))
        for name, values in expected.items():
            if name not in _OF_FRONT_END and values.dtype.kind == "f" and values.size:
                same.append(np.mean(values[:1].argmax(-1) == actual[name][:1].argmax(-1)))
                largest = max(largest, float(np.abs(values - actual[name]).max()))
    return {"utterances": len(waveforms), "agreement": float(np.mean(same)), "max_difference": largest}
