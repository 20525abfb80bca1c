"""`export`: build the graph, write it aside, check it, and only then put it in place."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import tensorflow as tf

from .. import __version__, arguments
from ..audio.limits import MAX_RATE
from ..ops.stock_features import for_devices
from ..pipeline.pipeline import Pipeline
from .agreement import ExportError, check_agreement
from .destination import check_destination, publish
from .formats import FORMATS, check_installed, format_of, load_export
from .graph import Graph
from .quantizing import calibration_waveforms, to_int8
from .sources import graph_for
from .streaming import StreamingGraph
from .wav import WavGraph

LAYOUT = 1  # of the record
_PYTHON_OPS = ("PyFunc", "PyFuncStateless", "EagerPyFunc")


def _kind(input: str, streaming: bool, lengths: bool, input_rate: int | None) -> type[Graph]:
    if arguments.choice("input", input, ("waveform", "wav")) == "wav":
        if streaming or lengths or input_rate:
            raise ValueError('input="wav" takes one whole file at its own rate: no streaming, lengths or input_rate.')
        return WavGraph
    if streaming and lengths:
        raise ValueError("The rows of a stream advance together, so streaming=True has no lengths. Leave them out.")
    return StreamingGraph if streaming else Graph


def _check_format(graph: Graph, format: str) -> None:
    if FORMATS[format].has_all_ops:
        return
    if graph.names or isinstance(graph, WavGraph):
        raise ValueError(f'input="wav" and names need a SavedModel, but the format is {format}.')
    if graph.model and graph.model.half_epsilon:
        raise ValueError(
            f"{graph.model.name} computes in half precision, which does not convert to {format}. Build it again under "
            "the policy float32, and give it the weights with set_weights."
        )


def _calibration(graph: Graph, format: str, quantize: Any, calibration: Any) -> list[Any]:
    """The waveforms that set the ranges of int8; none without it."""
    if arguments.choice("quantize", quantize, (None, "int8")) is None:
        if calibration is not None:
            raise ValueError('calibration is for quantize="int8". Pass that too, or neither.')
        return []
    if format != "tflite":
        raise ValueError(f'quantize="int8" makes a TFLite file, but the format is {format}. Name a path with .tflite.')
    if graph.model is None:
        raise ValueError('quantize="int8" needs a model, since the front end stays in float. Pass model=.')
    if not isinstance(calibration, Pipeline):
        raise ValueError(f'quantize="int8" needs calibration=, a Pipeline of typical audio, but got {calibration!r}.')
    return calibration_waveforms(calibration, graph)


def _check_ops(concrete: Any) -> None:
    """The check of agreement runs in this process, where such ops work."""
    definition = concrete.graph.as_graph_def()
    for node in (*definition.node, *(node for function in definition.library.function for node in function.node_def)):
        if node.op in _PYTHON_OPS or node.op.startswith("Tfaudio"):
            remedy = "Write it in TensorFlow's ops." if node.op in _PYTHON_OPS else "Use FrontEndLayer and input_rate."
            kind = "runs Python" if node.op in _PYTHON_OPS else "is a native op of this package"
            raise ExportError(f"The graph would not run elsewhere: {node.name} {kind}. {remedy}")


@contextmanager
def _converting(target: str) -> Iterator[None]:
    try:
        yield
    except OSError:
        raise
    except Exception as error:  # each converter has classes of its own
        raise ExportError(f"The graph cannot be converted to {target}: {error!s:.1500}") from error


def _describe(tensors: dict[str, Any]) -> dict[str, Any]:
    return {name: {"dtype": each.dtype.name, "shape": list(each.shape or ())} for name, each in tensors.items()}


def _write_checked(graph: Graph, draft: Path, format: str, calibration: list[Any]) -> dict[str, Any]:
    """Returns the record."""
    with nullcontext() if FORMATS[format].has_all_ops else for_devices():
        function = graph.function()
        concrete = function.get_concrete_function()
        _check_ops(concrete)
        with _converting(format):
            FORMATS[format].write(function, draft)
            run = load_export(draft, format)
    with tf.device("/CPU:0"):  # where a GPU would round matrix products to fewer bits
        difference = check_agreement(graph, run)
    with _converting("int8"):
        quantization = to_int8(graph, function, draft, calibration) if calibration else None

    front_end = graph.front_end or (graph.model and graph.model.front_end)
    return {
        "layout": LAYOUT,
        "format": format,
        "input_rate": graph.input_rate,
        "sample_rate": graph.sample_rate,
        "front_end": front_end.get_config() if front_end else None,
        "model": graph.model.name if graph.model else None,
        "clip": graph.clip._asdict() if graph.clip else None,
        "names": list(graph.names) or None,
        "quantization": quantization,
        "inputs": _describe({spec.name: spec for spec in function.input_signature}),
        "outputs": _describe(concrete.structured_outputs),
        "max_difference": difference,
        "versions": {"tfaudio_data": __version__, "tensorflow": tf.__version__},
    }


def export(
    source: Any,
    path: "str | os.PathLike[str]",
    format: str | None = None,
    *,
    model: Any = None,
    input_rate: int | None = None,
    lengths: bool = False,
    input: str = "waveform",
    names: Any = None,
    streaming: bool = False,
    quantize: str | None = None,
    calibration: Pipeline | None = None,
) -> dict[str, Any]:
    """Writes a graph from `waveform` `[batch, samples]` to `features`, or to a model's `logits`.

    The graph runs without this package. It is put at `path` only after it has agreed with training under its
    own runtime. docs/export.md has the details.

    Args:
        source: Whatever `front_end` takes; a Pipeline, for its front end; or a Keras model that takes waveforms.
        path: The SavedModel's folder, or the TFLite or ONNX file.
        format: `"savedmodel"`, `"tflite"` or `"onnx"`; by default by the ending of `path`.
        model: A Keras model that takes what `source` gives.
        input_rate: The graph takes waveforms at this rate, and resamples them as a pipeline does.
        lengths: Adds the input `lengths` for padded batches, and the output `feature_lengths`.
        input: `"wav"` takes the bytes of one WAV file as `wav`, in the place of `waveform`.
        names: `Classes` or a list. Adds the output `class_name`, that of the best score.
        streaming: Takes a chunk and a `state`, and gives the features that are complete and the next `state`.
        quantize: `"int8"` gives a TFLite file with the model in int8 and the front end in float.
        calibration: For that, a pipeline of typical audio. The record's `quantization` tells the agreement on it.

    Returns:
        The record of the settings, which is also in `path/settings.json` or `path.json`.

    Raises:
        ExportError: If the graph cannot be converted or does not agree. What was at `path` is then untouched.
    """
    if "://" in os.fspath(path):
        raise ValueError(f"path must be local, but is {path!r}. Export to a folder here, and copy that.")
    path = Path(path)
    format = format_of(path, format)
    input_rate = None if input_rate is None else arguments.integer("input_rate", input_rate, 1, MAX_RATE)
    kind = _kind(input, arguments.flag("streaming", streaming), arguments.flag("lengths", lengths), input_rate)
    options: dict[str, Any] = {"input_rate": input_rate, "lengths": bool(lengths), "names": names}
    graph = graph_for(source, model, kind, loops=FORMATS[format].has_all_ops, **options)
    _check_format(graph, format)
    check_installed(format)
    check_destination(path, format)
    waveforms = _calibration(graph, format, quantize, calibration)

    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=path if path.is_dir() else path.parent) as folder:
        draft = Path(folder, "draft")
        return publish(draft, path, _write_checked(graph, draft, format, waveforms))
