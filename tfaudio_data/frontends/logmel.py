"""The default front end."""

from dataclasses import replace
from typing import Any

from .. import arguments
from ..audio.limits import MAX_RATE
from ..ops.recipe import Recipe
from .filters import band, slaney_filters
from .mel import MAX_BINS, MAX_WINDOW, MelFrontEnd, hann, timing
from .statistics import Normalize


def librosa_recipe(
    num_filters: int, sample_rate: Any, window_seconds: Any, hop_seconds: Any, fft_size: Any, low: Any, high: Any
) -> tuple[Recipe, dict[str, Any]]:
    """librosa's mel spectrogram without centring, and the arguments once they are checked."""
    rate = arguments.integer("sample_rate", sample_rate, 1, MAX_RATE)
    seconds, limits = timing(window_seconds, hop_seconds, rate), band(low, high, rate)
    size, hop = (round(value * rate) for value in seconds.values())
    fft_size = arguments.integer(
        "fft_size", 1 << (size - 1).bit_length() if fft_size is None else fft_size, size, MAX_WINDOW
    )
    filters = slaney_filters(num_filters, fft_size, rate, **limits)
    recipe = Recipe(min_samples=size, hop=hop, window=hann(size), fft_size=fft_size, filters=filters)
    return recipe, {"sample_rate": rate, **seconds, "fft_size": fft_size, **limits}


class LogMel(MelFrontEnd):
    """`log(mel power + floor)` of periodic Hann windows, without centring.

    Frame `t` covers the samples `[t * hop, t * hop + window)`. Samples after the last whole frame are in
    none, and a waveform shorter than a window is filled up with silence to give one frame.

    Args:
        fft_size: By default the power of two at or above the window's length.
        max_hertz: By default half the sample rate.
        normalize: `"utterance"`, or `Statistics` or the path of their file.
    """

    name = "logmel"

    def __init__(
        self,
        num_bins: int = 80,
        *,
        sample_rate: int = 16000,
        window_seconds: float = 0.025,
        hop_seconds: float = 0.01,
        fft_size: int | None = None,
        min_hertz: float = 0.0,
        max_hertz: float | None = None,
        floor: float = 1e-10,
        normalize: Normalize = None,
        normalize_variance: bool = True,
    ) -> None:
        count = arguments.integer("num_bins", num_bins, 1, MAX_BINS)
        recipe, settings = librosa_recipe(
            count, sample_rate, window_seconds, hop_seconds, fft_size, min_hertz, max_hertz
        )
        self.floor = settings["floor"] = arguments.number("floor", floor, 1e-37, 1e37)
        super().__init__(replace(recipe, floor=self.floor), settings, normalize, normalize_variance)
