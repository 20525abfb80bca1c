"""Writes and runs a graph in each format. The runtimes are imported on use, so this needs no TensorFlow."""

import os
import re
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import arguments
from ..frontends.json_files import read_object

Run = Callable[..., dict[str, np.ndarray]]
OPSET = 17
_TFLITE_ADVICE = (
    "Only TFLite's built-in ops are used. Recurrent layers need keras.Input(batch_size=1), and x[..., None] has to "
    "be keras.ops.expand_dims."
)
_INPUT_TYPES = {"waveform": np.float32, "lengths": np.int32, "state": np.float32, "wav": object}
_ONNX_STATE = "next_state"  # there an output cannot have the name of an input
_INTERPRETER_WARNING = "(?s).*tf.lite.Interpreter is deprecated"


def _write_savedmodel(function: Any, path: Path) -> None:
    import tensorflow as tf

    module = tf.Module()
    module.serve, module.weights = function, list(function.get_concrete_function().variables)
    tf.saved_model.save(module, os.fspath(path), signatures={"serving_default": function})


def _open_savedmodel(path: Path) -> Run:
    import tensorflow as tf

    module = tf.saved_model.load(os.fspath(path))

    def run(**inputs: np.ndarray) -> dict[str, np.ndarray]:
        tensors = {name: tf.constant(values) for name, values in inputs.items()}
        return {name: values.numpy() for name, values in module.signatures["serving_default"](**tensors).items()}

    return run


@contextmanager
def tflite_converter(function: Any) -> Iterator[Any]:
    import tensorflow as tf

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", _INTERPRETER_WARNING)
        warnings.filterwarnings("ignore", "Statistics for quantized inputs")  # the inputs stay in float
        _write_savedmodel(function, Path(folder))
        try:
            yield tf.lite.TFLiteConverter.from_saved_model(folder)
        except Exception as error:  # the converter's class is private, and its message holds the whole graph
            causes = dict.fromkeys(re.findall(r": ('[\w.]+' op .{0,160})", str(error)))
            raise RuntimeError(f"{'; '.join(causes) or str(error)[:600]}. {_TFLITE_ADVICE}") from error


def _write_tflite(function: Any, path: Path) -> None:
    with tflite_converter(function) as converter:
        converted = converter.convert()
    path.write_bytes(converted)


def _open_tflite(path: Path) -> Run:
    import tensorflow as tf

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", _INTERPRETER_WARNING)
        return tf.lite.Interpreter(model_content=path.read_bytes()).get_signature_runner("serving_default")


def _erfc_as_erf(graph: Any, node: Any, name: str, _: Any) -> Any:
    """GELU holds this op, which tf2onnx lacks."""
    one = graph.make_const(f"{name}/one", np.ones((), np.float32))
    graph.replace_inputs(node, [one.output[0], graph.make_node("Erf", node.input).output[0]])
    node.type = "Sub"
    return node


def _write_onnx(function: Any, path: Path) -> None:
    import tensorflow as tf
    import tf2onnx

    def renamed(*inputs: Any) -> dict[str, Any]:
        outputs = function.python_function(*inputs)
        return {_ONNX_STATE if name == "state" else name: values for name, values in outputs.items()}

    handlers: dict[str, Any] = {"Erfc": (_erfc_as_erf, [])}
    model, _ = tf2onnx.convert.from_function(
        tf.function(renamed, autograph=False), function.input_signature, opset=OPSET, custom_op_handlers=handlers
    )
    model.graph.output.sort(key=lambda output: output.name not in ("features", "logits"))
    path.write_bytes(model.SerializeToString())


def _open_onnx(path: Path) -> Run:
    import onnxruntime

    session = onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    keys = ["state" if name == _ONNX_STATE else name for name in names]
    return lambda **inputs: dict(zip(keys, session.run(names, inputs), strict=True))


class Format(NamedTuple):
    write: Callable[[Any, Path], None]
    open: Callable[[Path], Run]
    is_folder: bool = False
    has_all_ops: bool = False  # TensorFlow's FFT, half precision, loops and strings
    packages: tuple[str, ...] = ()


FORMATS = {
    "savedmodel": Format(_write_savedmodel, _open_savedmodel, is_folder=True, has_all_ops=True),
    "tflite": Format(_write_tflite, _open_tflite),
    "onnx": Format(_write_onnx, _open_onnx, packages=("tf2onnx", "onnxruntime")),
}


def format_of(path: Path, format: str | None) -> str:
    """The format as given, or else by the path's ending."""
    if format is None:
        ending = path.suffix[1:].lower()
        return ending if ending in FORMATS else "savedmodel"
    return arguments.choice("format", format.lower().replace("_", "") if isinstance(format, str) else format, FORMATS)


def check_installed(format: str) -> None:
    if absent := [name for name in FORMATS[format].packages if not find_spec(name)]:
        raise ValueError(f"The format {format} needs {' and '.join(absent)}. Install the extra [{format}].")


def settings_path(path: Path) -> Path:
    return path / "settings.json" if path.is_dir() else path.with_name(f"{path.name}.json")


def read_settings(path: "str | os.PathLike[str]") -> dict[str, Any]:
    """The record that `export` left with the graph at `path`."""
    return read_object(settings_path(Path(path)))


def load_export(path: "str | os.PathLike[str]", format: str | None = None) -> Run:
    """An exported graph under its own runtime: called with its inputs by name, it gives a dict of arrays."""
    path = Path(path)
    if format is None and settings_path(path).is_file():
        format = read_settings(path).get("format")
    run = FORMATS[format_of(path, format)].open(path)
    return lambda **inputs: run(**{name: np.array(values, _INPUT_TYPES.get(name)) for name, values in inputs.items()})
