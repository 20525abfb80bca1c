"""Mel filters, `[num_filters, fft_size // 2 + 1]`."""

from typing import Any

import numpy as np

from .. import arguments

_STEP = np.log(6.4) / 27  # Slaney's scale: 15 mels up to 1 kHz, then 27 for each factor of 6.4


def band(min_hertz: Any, max_hertz: Any, sample_rate: int) -> dict[str, float]:
    """The two arguments, checked. `max_hertz` is by default half the rate."""
    high = sample_rate / 2 if max_hertz is None else arguments.number("max_hertz", max_hertz, 1, sample_rate / 2)
    return {"min_hertz": arguments.number("min_hertz", min_hertz, 0, high - 1), "max_hertz": high}


def _slaney_mel(hertz: float) -> float:
    return hertz * 0.015 if hertz < 1000 else 15 + np.log(hertz / 1000) / _STEP


def slaney_filters(count: int, fft_size: int, sample_rate: int, min_hertz: float, max_hertz: float) -> np.ndarray:
    """Triangles of equal area.

    These are librosa's default filters. Importing them from there takes longer than the whole start-up.
    """
    mels = np.linspace(_slaney_mel(min_hertz), _slaney_mel(max_hertz), count + 2)
    edges = np.where(mels < 15, mels / 0.015, 1000 * np.exp((mels - 15) * _STEP))
    hertz = np.fft.rfftfreq(fft_size, 1 / sample_rate)
    peaks = 2 / (edges[2:] - edges[:-2])
    return np.array([np.interp(hertz, edges[i : i + 3], [0, peak, 0]) for i, peak in enumerate(peaks)], np.float32)


def kaldi_filters(count: int, fft_size: int, sample_rate: int, min_hertz: float, max_hertz: float) -> np.ndarray:
    """Triangles of height 1, whose sides are straight on the scale `log(1 + hertz / 700)`."""
    edges = np.linspace(np.log1p(min_hertz / 700), np.log1p(max_hertz / 700), count + 2)
    mels = np.log1p(np.fft.rfftfreq(fft_size, 1 / sample_rate) / 700)
    return np.array([np.interp(mels, edges[i : i + 3], [0, 1, 0]) for i in range(count)], np.float32)
