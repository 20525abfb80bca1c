"""`export`: build the graph, write it aside, check it, and only then put it in place."""

import os
import shutil
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from .. import __version__, arguments
from ..audio.limits import MAX_RATE
from ..frontends.base import FrontEnd
from ..frontends.json_files import write_object
from ..frontends.names import front_end as find_front_end
from ..ops.stock_features import for_devices
from ..pipeline.pipeline import Pipeline
from .agreement import ExportError, check_agreement
from .formats import FORMATS, check_installed, format_of, load_export, settings_path
from .graph import Graph
from .models import Model

LAYOUT = 1  # of the record
_PYTHON_OPS = ("PyFunc", "PyFuncStateless", "EagerPyFunc")


def _of_pipeline(pipeline: Pipeline) -> FrontEnd | None:
    if names := pipeline._steps.python_names:
        raise ValueError(
            f"The pipeline holds the Python augmentation {', '.join(names)}, and a graph cannot be exported with "
            "Python in it. Serving needs no augmentation: export pipeline.features, or a pipeline without it."
        )
    if isinstance(pipeline.features, str):
        raise ValueError('The pipeline reads features="stored", so it has no front end. Name the one that made them.')
    return pipeline.features


def _graph(source: Any, keras_model: Any, input_rate: int | None, lengths: bool) -> Graph:
    front_end, rate = None, None
    if isinstance(source, keras.Model):
        if keras_model is not None:
            raise ValueError("With model=, the first argument must be the front end or the pipeline that feeds it.")
        keras_model = source
    elif isinstance(source, Pipeline):
        front_end, rate = _of_pipeline(source), source.sample_rate
    elif callable(source) and not isinstance(source, FrontEnd | type):
        raise ValueError(
            f"{source!r} is Python code, which cannot be exported. Pass a front end, a Pipeline or a Keras model."
        )
    else:
        front_end = find_front_end(source)
        rate = front_end.sample_rate
    model = None if keras_model is None else Model(keras_model)

    if model is None and front_end is None:
        raise ValueError("The pipeline gives waveforms, so there is nothing to export. Pass features= or model=.")
    if model and front_end and (len(model.shape) != 3 or model.shape[2] not in (None, front_end.num_bins)):
        raise ValueError(
            f"{model.name} takes the shape {model.shape}, but the front end gives [batch, frames, "
            f"{front_end.num_bins}]. A model that takes waveforms is exported alone: export(model, path)."
        )
    if model and not front_end:
        if len(model.shape) != 2:
            raise ValueError(
                f"{model.name} takes features of the shape {model.shape}. Name the front end or the pipeline that "
                "makes them: export(pipeline, path, model=model)."
            )
        if lengths and not model.takes_lengths:
            raise ValueError(f"lengths=True needs a model with an input for them, and {model.name} has none.")
        own_rate = model.front_end.sample_rate if model.front_end else rate
        if rate not in (None, own_rate):
            raise ValueError(f"{model.name} has a front end for {own_rate} Hz, but the pipeline gives {rate} Hz.")
        rate = own_rate
    if input_rate and not rate:
        raise ValueError(
            "input_rate needs the model's own rate. Name its pipeline: export(pipeline, path, model=model)."
        )
    return Graph(front_end=front_end, model=model, sample_rate=rate, input_rate=input_rate or rate, lengths=lengths)


def _check_target(path: Path, format: str) -> None:
    if not FORMATS[format].is_folder:
        if path.is_dir():
            raise ValueError(f"{path} is a folder, but {format} is one file. Name that, such as {path}/model.{format}.")
    elif path.is_file():
        raise ValueError(f"{path} is a file, but a SavedModel is a folder. Name another path, or another format.")
    elif path.is_dir() and any(path.iterdir()) and not (path / "saved_model.pb").is_file():
        raise ValueError(f"{path} holds other files than a SavedModel. Name a new or empty folder.")


def _check_ops(concrete: Any) -> None:
    """The check of agreement runs in this process, where such ops work."""
    definition = concrete.graph.as_graph_def()
    for node in (*definition.node, *(node for function in definition.library.function for node in function.node_def)):
        if node.op in _PYTHON_OPS or node.op.startswith("Tfaudio"):
            remedy = "Write it in TensorFlow's ops." if node.op in _PYTHON_OPS else "Use FrontEndLayer and input_rate."
            kind = "runs Python" if node.op in _PYTHON_OPS else "is a native op of this package"
            raise ExportError(f"The graph would not run elsewhere: {node.name} {kind}. {remedy}")


def _describe(tensors: dict[str, Any]) -> dict[str, Any]:
    return {name: {"dtype": each.dtype.name, "shape": list(each.shape)} for name, each in tensors.items()}


def _write_checked(graph: Graph, draft: Path, format: str) -> dict[str, Any]:
    """Returns the record."""
    with nullcontext() if FORMATS[format].has_all_ops else for_devices():
        function = graph.function()
        concrete = function.get_concrete_function()
        _check_ops(concrete)
        try:
            FORMATS[format].write(function, draft)
            run = load_export(draft, format)
        except OSError:
            raise
        except Exception as error:  # each converter has classes of its own
            raise ExportError(f"The graph cannot be converted to {format}: {error!s:.1500}") from error
    with tf.device("/CPU:0"):  # where a GPU would round matrix products to fewer bits
        difference = check_agreement(graph, run)

    front_end = graph.front_end or (graph.model and graph.model.front_end)
    return {
        "layout": LAYOUT,
        "format": format,
        "input_rate": graph.input_rate,
        "sample_rate": graph.sample_rate,
        "front_end": front_end.get_config() if front_end else None,
        "model": graph.model.name if graph.model else None,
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
) -> dict[str, Any]:
    """Writes a graph from `waveform` `[batch, samples]` to `features`, or to a model's `logits`.

    The graph runs without this package. It is put at `path` only after it has agreed with training under its
    own runtime. docs/export.md has the details.

    Args:
        source: A front end or its name; a Pipeline, for its front end; or a Keras model that takes waveforms.
        path: The SavedModel's folder, or the TFLite or ONNX file.
        format: `"savedmodel"`, `"tflite"` or `"onnx"`; by default by the ending of `path`.
        model: A Keras model that takes what `source` gives.
        input_rate: The graph takes waveforms at this rate, and resamples them as a pipeline does.
        lengths: Adds the input `lengths` for padded batches, and the output `feature_lengths`.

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
    graph = _graph(source, model, input_rate, arguments.flag("lengths", lengths))
    if graph.model and graph.model.half_epsilon and not FORMATS[format].has_all_ops:
        raise ValueError(
            f"{graph.model.name} computes in half precision, which does not convert to {format}. Build it again under "
            "the policy float32, and give it the weights with set_weights."
        )
    check_installed(format)
    _check_target(path, format)

    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=path if path.is_dir() else path.parent) as folder:
        draft = Path(folder, "draft")
        record = _write_checked(graph, draft, format)
        if draft.is_dir():
            shutil.copytree(draft, path, copy_function=os.replace, dirs_exist_ok=True)
        else:
            draft.replace(path)
    write_object(settings_path(path), record)
    return record
