"""Mel-frequency cepstral coefficients, as librosa computes them."""

import math
from dataclasses import replace

import numpy as np

from .. import arguments
from .logmel import librosa_recipe
from .mel import MAX_BINS, MelFrontEnd
from .statistics import Normalize

_DECIBELS = 10 / math.log(10)  # in one unit of the natural logarithm


def _cosine_transform(size: int, count: int) -> np.ndarray:
    """The first `count` columns of the orthonormal DCT-II."""
    matrix = np.cos(np.outer(np.arange(size) + 0.5, np.arange(count)) * np.pi / size) * math.sqrt(2 / size)
    matrix[:, 0] /= math.sqrt(2)
    return matrix


class MFCC(MelFrontEnd):
    """The orthonormal DCT-II of `10 log10(max(mel power, 1e-10))`, on the frames and filters of `LogMel`.

    Args:
        num_bins: The coefficients that are kept, from number 0 on.
        num_filters: The mel filters.
        top_db: Levels further than this below the utterance's loudest are raised, as in librosa. With None,
            a frame depends on its own samples alone.
    """

    name = "mfcc"

    def __init__(
        self,
        num_bins: int = 13,
        *,
        num_filters: int = 80,
        sample_rate: int = 16000,
        window_seconds: float = 0.025,
        hop_seconds: float = 0.01,
        fft_size: int | None = None,
        min_hertz: float = 0.0,
        max_hertz: float | None = None,
        top_db: float | None = 80.0,
        normalize: Normalize = None,
        normalize_variance: bool = True,
    ) -> None:
        num_filters = arguments.integer("num_filters", num_filters, 1, MAX_BINS)
        count = arguments.integer("num_bins, which num_filters limits,", num_bins, 1, num_filters)
        top_db = None if top_db is None else arguments.number("top_db", top_db, 0, 1000)
        recipe, settings = librosa_recipe(
            num_filters, sample_rate, window_seconds, hop_seconds, fft_size, min_hertz, max_hertz
        )
        recipe = replace(
            recipe,
            min_power=1e-10,
            log_range=math.inf if top_db is None else top_db / _DECIBELS,
            mixing=_DECIBELS * _cosine_transform(num_filters, count),
        )
        super().__init__(
            recipe, {"num_filters": num_filters, **settings, "top_db": top_db}, normalize, normalize_variance
        )
