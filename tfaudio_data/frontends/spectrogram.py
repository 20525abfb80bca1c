"""The magnitudes of `tf.signal.stft`."""

from typing import Any

import numpy as np

from .. import arguments
from ..audio.limits import MAX_RATE
from ..ops.recipe import Recipe
from .mel import MAX_WINDOW, MelFrontEnd
from .statistics import Normalize

_WINDOWS: dict[str, Any] = {"hann": np.hanning, "hamming": np.hamming, "rectangular": np.ones}


def stft_recipe(
    sample_rate: Any, window_samples: Any, hop_samples: Any, fft_size: Any, power: Any, pad_end: Any, window: Any
) -> tuple[Recipe, dict[str, Any]]:
    """`abs(tf.signal.stft(...)) ** power`, and the arguments once they are checked."""
    size = arguments.integer("window_samples", window_samples, 2, MAX_WINDOW)
    fft_size = 1 << (size - 1).bit_length() if fft_size is None else fft_size
    settings = {
        "sample_rate": arguments.integer("sample_rate", sample_rate, 1, MAX_RATE),
        "window_samples": size,
        "hop_samples": arguments.integer("hop_samples", hop_samples, 1, MAX_WINDOW),
        "fft_size": arguments.integer("fft_size, which has to hold the window,", fft_size, size, MAX_WINDOW),
        "power": arguments.number("power", power, 0.1, 2),
        "pad_end": arguments.flag("pad_end", pad_end),
        "window": arguments.choice("window", window, _WINDOWS),
    }
    recipe = Recipe(
        min_samples=1 if pad_end else size,
        margins=(0, size - 1 if pad_end else 0),
        hop=settings["hop_samples"],
        window=_WINDOWS[window](size | 1)[:size],  # TensorFlow's periodic windows are symmetric at odd lengths
        fft_size=settings["fft_size"],
        exponent=settings["power"],
        filters=None,
        logarithm=False,
    )
    return recipe, settings


class Spectrogram(MelFrontEnd):
    """`abs(tf.signal.stft(waveform, window_samples, hop_samples, fft_size, pad_end=pad_end)) ** power`.

    A frame has `fft_size // 2 + 1` bins.

    Args:
        fft_size: By default the power of two at or above the window's length.
        pad_end: Goes on into silence until each sample has begun a hop: `ceil(n / hop_samples)` frames.
        window: `"hann"`, `"hamming"` or `"rectangular"`.
        normalize: `"frame"`, `"utterance"`, or `Statistics` or the path of their file.
    """

    name = "spectrogram"

    def __init__(
        self,
        window_samples: int = 400,
        hop_samples: int = 160,
        fft_size: int | None = None,
        power: float = 1.0,
        pad_end: bool = False,
        *,
        window: str = "hann",
        sample_rate: int = 16000,
        normalize: Normalize = None,
        normalize_variance: bool = True,
    ) -> None:
        recipe, settings = stft_recipe(sample_rate, window_samples, hop_samples, fft_size, power, pad_end, window)
        super().__init__(recipe, settings, normalize, normalize_variance)
