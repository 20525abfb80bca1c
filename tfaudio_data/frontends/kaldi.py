"""Kaldi's filter bank features."""

from dataclasses import replace

import numpy as np

from .. import arguments
from ..audio.limits import MAX_RATE
from ..ops.recipe import Recipe
from .filters import band, kaldi_filters
from .mel import MAX_BINS, MelFrontEnd, timing
from .statistics import Normalize


class KaldiFbank(MelFrontEnd):
    """`compute-fbank-feats --dither=0`: each frame loses its mean, is pre-emphasised, and gets Povey's window.

    Args:
        max_hertz: By default half the sample rate.
        snip_edges: False centres the frames on the hops and reflects the waveform at its ends, as Lhotse does.
        waveform_scale: Kaldi reads 16-bit samples as integers, and ours lie within ±1. Pass 1 for a model that
            was trained on such floats, as with Lhotse.
        normalize: `"utterance"`, or `Statistics` or the path of their file.
    """

    name = "kaldi_fbank"

    def __init__(
        self,
        num_bins: int = 80,
        *,
        sample_rate: int = 16000,
        window_seconds: float = 0.025,
        hop_seconds: float = 0.01,
        min_hertz: float = 20.0,
        max_hertz: float | None = None,
        preemphasis: float = 0.97,
        snip_edges: bool = True,
        waveform_scale: float = 32768.0,
        normalize: Normalize = None,
        normalize_variance: bool = True,
    ) -> None:
        count = arguments.integer("num_bins", num_bins, 1, MAX_BINS)
        rate = arguments.integer("sample_rate", sample_rate, 1, MAX_RATE)
        seconds, limits = timing(window_seconds, hop_seconds, rate), band(min_hertz, max_hertz, rate)
        own = {
            "preemphasis": arguments.number("preemphasis", preemphasis, 0, 1),
            "snip_edges": arguments.flag("snip_edges", snip_edges),
            "waveform_scale": arguments.number("waveform_scale", waveform_scale, 1e-6, 2**31),
        }
        size, hop = (int(value * rate + 1e-6) for value in seconds.values())  # Kaldi rounds down
        fft_size = 1 << (size - 1).bit_length()
        recipe = Recipe(
            min_samples=size,
            hop=hop,
            remove_offset=True,
            preemphasis=own["preemphasis"],
            window=own["waveform_scale"] * np.hanning(size) ** 0.85,
            fft_size=fft_size,
            filters=kaldi_filters(count, fft_size, rate, **limits),
            min_power=2.0**-23,  # float32's epsilon
        )
        if not snip_edges:
            arguments.number("hop_seconds, without snip_edges,", hop_seconds, 0, window_seconds)
            # Frame t is centred on t * hop + hop // 2, and n samples give (n + hop // 2) // hop frames.
            before = size // 2 - hop // 2
            after = size - hop + hop // 2 - before
            shortest = max(before, after, hop - hop // 2)
            recipe = replace(recipe, margins=(before, after), edges="symmetric", min_samples=shortest)
        super().__init__(recipe, {"sample_rate": rate, **seconds, **limits, **own}, normalize, normalize_variance)
