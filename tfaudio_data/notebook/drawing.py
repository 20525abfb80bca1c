"""Panels of a figure. Matplotlib comes with the extra [plot]."""

import io
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .markup import shortened

NEEDS_MATPLOTLIB = "Pictures need matplotlib, which the extra [plot] installs."
AS_TEXT = {"parse_math": False, "usetex": False, "fontsize": 9}  # for whatever the user wrote
MAX_LINES = 16  # of labels in one panel
_COLUMNS, _RANGE_DB = 1000, 80


def png_of(figure: Any) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")  # a script that the font lacks
        figure.savefig(file, format="png", dpi=90)
    return file.getvalue()


def panels(inches: Sequence[float]) -> tuple[Any, list[Any]]:
    """A figure that a notebook shows, and its axes of these heights. pyplot knows nothing of it."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise ImportError(NEEDS_MATPLOTLIB) from None
    figure = Figure(figsize=(10, sum(inches) + 0.5 * len(inches) + 0.3), layout="constrained")
    figure._repr_png_ = partial(png_of, figure)  # type: ignore[attr-defined]
    return figure, list(figure.subplots(len(inches), squeeze=False, height_ratios=inches)[:, 0])


def image(axes: Any, frames: np.ndarray, width: float, height: float, **options: Any) -> None:
    """`frames` is [frames, bins]."""
    axes.imshow(frames.T, origin="lower", aspect="auto", extent=(0, width, 0, height), **options)


def spectrogram(axes: Any, samples: np.ndarray, rate: int) -> None:
    size = 1 << max(4, round(np.log2(0.03 * rate)))
    starts = np.linspace(0, len(samples), _COLUMNS).astype(int)
    frames = np.pad(samples, size // 2)[starts[:, None] + np.arange(size)]
    decibels = 20 * np.log10(np.abs(np.fft.rfft(frames * np.hanning(size))) + 1e-7)
    image(axes, decibels, len(samples) / rate, rate / 2000, cmap="magma", vmin=decibels.max() - _RANGE_DB)
    axes.set_ylabel("kHz")


def waveform(axes: Any, samples: np.ndarray, width: float) -> None:
    """The lowest and the highest sample of each column."""
    starts = np.unique(np.linspace(0, len(samples), _COLUMNS, endpoint=False).astype(int))
    low, high = np.minimum.reduceat(samples, starts), np.maximum.reduceat(samples, starts)
    axes.fill_between(starts * width / len(samples), low, high, linewidth=0.8, color="C0")


def name_lines(axes: Any, names: Sequence[str]) -> None:
    """Line i lies between i and i + 1."""
    axes.set_yticks(np.arange(len(names)) + 0.5, [shortened(name, 24) for name in names], **AS_TEXT)
    axes.set_ylim(0, max(1, len(names)))
