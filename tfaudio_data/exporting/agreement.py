"""Checks that a written graph computes what training does."""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from .formats import Run
from .graph import Graph
from .wav import WavGraph

# The values may differ by this share of the largest, and by what noise at this share of the waveform's peak does
# to them. The second matters in bands that are almost empty, as after upsampling, where rounding is all there is.
RELATIVE_TOLERANCE = 1e-4
ROUNDING_NOISE = 1e-6


class ExportError(ValueError):
    """A graph could not be converted, or does not agree with training. Nothing was written."""


def _probes(graph: Graph, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Sweeps in noise, loud and quiet, and silence; one row and several; clips shorter than a window too."""
    rate, fixed = graph.input_rate or 16000, graph.num_samples
    for rows, seconds, level in ((3, 1.237, 0.5), (1, 3.1, 0.1), (2, 0.011, 0.5), (1, 0.4, 0)):
        rows, width = graph.rows or rows, fixed or max(round(seconds * rate), 1)
        time = np.arange(width) / width
        sweep = np.sin(time**2 * width * rng.uniform(0.5, 1.5, (rows, 1))) * (1.1 + np.sin(9 * time)) / 2
        waveforms = (sweep + rng.normal(0, 0.1, (rows, width))) * level / 10 ** (np.arange(rows)[:, None] % 3)
        lengths = width // (1 + np.arange(rows) ** 3 * graph.lengths)
        waveforms[np.arange(width) >= lengths[:, None]] = 0
        if isinstance(graph, WavGraph):
            waveforms = np.round(waveforms * 32768) / 32768
        yield waveforms.astype(np.float32), lengths.astype(np.int32)


def check_agreement(graph: Graph, run: Run) -> float:
    """Returns the largest difference that it saw, or raises ExportError."""
    rng, differences, refusal = np.random.default_rng(0), list[float](), None
    precision = max(RELATIVE_TOLERANCE, 4 * graph.model.half_epsilon if graph.model else 0)
    for waveforms, lengths in _probes(graph, rng):
        loaded, loaded_lengths = graph.loaded(waveforms, lengths)
        noise = rng.normal(0, ROUNDING_NOISE, loaded.shape) * np.abs(loaded).max(axis=1, keepdims=True, initial=0)
        try:
            expected = graph.as_in_training(loaded, loaded_lengths)
            disturbed = graph.as_in_training(loaded + noise.astype(np.float32), loaded_lengths)
        except (tf.errors.InvalidArgumentError, ValueError) as error:
            refusal = error  # a model need not take every length
            continue
        if not all(values.size for values in expected.values()):
            continue
        if not waveforms.any() and differences and not all(map(_is_finite, expected.values())):
            continue  # code of one's own need not take digital silence
        expected.pop("class_name", None)  # it follows from the scores, and rounding may break a tie
        where = f"on a batch of the shape {list(waveforms.shape)}"
        try:
            actual = graph.run(run, waveforms, lengths)
        except Exception as error:  # each runtime has classes of its own
            raise ExportError(f"The exported graph fails {where}, so nothing was written: {error}") from error
        for name, values in expected.items():
            differences.append(_difference(f"{name} {where}", actual.get(name), values, disturbed[name], precision))
    if not differences:
        raise ExportError(f"The model takes none of the test signals, so nothing was written: {refusal}")
    return max(differences)


def _is_finite(values: np.ndarray) -> bool:
    return values.dtype.kind != "f" or bool(np.isfinite(values).all())


def _difference(
    what: str, actual: np.ndarray | None, expected: np.ndarray, disturbed: np.ndarray, precision: float
) -> float:
    problem = f"The exported graph does not agree with training, so nothing was written: its {what}"
    if actual is None or actual.shape != expected.shape:
        raise ExportError(f"{problem} has the shape {getattr(actual, 'shape', None)} instead of {expected.shape}.")
    actual, expected, disturbed = (np.atleast_1d(values).astype(np.float64) for values in (actual, expected, disturbed))
    if not _is_finite(expected):
        raise ExportError(f"The output {what} is not finite in Keras either, so nothing was written.")
    # By row and bin, over all frames. A constant such as CTCOutput's -10000 loosens only its own place.
    over_time = (1,) if expected.ndim > 2 else ()
    in_frame = tuple(range(min(2, expected.ndim - 1), expected.ndim))
    allowed = 4 * np.abs(disturbed - expected).max(axis=over_time, keepdims=True)
    allowed = allowed + precision * np.maximum(np.abs(expected).max(axis=in_frame, keepdims=True), 1)
    difference = np.abs(actual - expected)
    if not (difference <= allowed).all():
        worst = np.unravel_index(np.argmax(np.nan_to_num(difference / allowed, nan=np.inf)), difference.shape)
        raise ExportError(f"{problem} is {actual[worst]:.6g} instead of {expected[worst]:.6g} at {np.array(worst)}.")
    return float(difference.max())
