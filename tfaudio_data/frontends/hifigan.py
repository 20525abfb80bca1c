"""The mel spectrogram from which HiFi-GAN, and the vocoders that follow it, make audio."""

import numpy as np

from .. import arguments
from ..audio.limits import MAX_RATE
from ..ops.recipe import Recipe
from .filters import band, slaney_filters
from .mel import MAX_BINS, MAX_WINDOW, MelFrontEnd, hann
from .statistics import Normalize


class HifiganMel(MelFrontEnd):
    """`log(max(librosa's filters @ sqrt(power + 1e-9), 1e-5))`. The defaults are those of HiFi-GAN V1 to V3.

    The waveform is reflected at its ends, so that frame `t` is centred on the samples `[t * hop, (t + 1) * hop)`,
    and `n` samples give `n // hop_samples` frames.

    Args:
        window_samples: By default `fft_size`. A shorter window lies in the middle of the FFT.
        max_hertz: By default 8000, or half the sample rate if that is less.
        normalize: `"utterance"`, or `Statistics` or the path of their file.
    """

    name = "hifigan"

    def __init__(
        self,
        num_bins: int = 80,
        *,
        sample_rate: int = 22050,
        window_samples: int | None = None,
        hop_samples: int = 256,
        fft_size: int = 1024,
        min_hertz: float = 0.0,
        max_hertz: float | None = None,
        normalize: Normalize = None,
        normalize_variance: bool = True,
    ) -> None:
        count = arguments.integer("num_bins", num_bins, 1, MAX_BINS)
        rate = arguments.integer("sample_rate", sample_rate, 1, MAX_RATE)
        fft_size = arguments.integer("fft_size", fft_size, 8, MAX_WINDOW)
        size = arguments.integer("window_samples", fft_size if window_samples is None else window_samples, 2, fft_size)
        hop = arguments.integer("hop_samples", hop_samples, 1, fft_size)
        limits = band(min_hertz, min(8000, rate / 2) if max_hertz is None else max_hertz, rate)
        before, after = (fft_size - hop) // 2, (fft_size - hop + 1) // 2
        recipe = Recipe(
            min_samples=max(after + 1, hop),  # what one reflection and one frame need
            margins=(before, after),
            edges="reflect",
            hop=hop,
            window=np.pad(hann(size), ((fft_size - size) // 2, (fft_size - size + 1) // 2)),
            fft_size=fft_size,
            spectrum_floor=1e-9,
            exponent=1.0,
            filters=slaney_filters(count, fft_size, rate, **limits),
            min_power=1e-5,
        )
        settings = {"sample_rate": rate, "window_samples": size, "hop_samples": hop, "fft_size": fft_size, **limits}
        super().__init__(recipe, settings, normalize, normalize_variance)
