"""Log-mels as `tf.signal` makes them."""

from dataclasses import replace

from .. import arguments
from .filters import band, kaldi_filters
from .mel import MAX_BINS, MelFrontEnd
from .spectrogram import stft_recipe
from .statistics import Normalize


class SignalLogMel(MelFrontEnd):
    """`log(spectrogram @ tf.signal.linear_to_mel_weight_matrix(...) + floor)`. The defaults are YAMNet's.

    The arguments from `window_samples` on are those of `Spectrogram`. With None, `max_hertz` is half the rate.
    """

    name = "signal_logmel"

    def __init__(
        self,
        num_bins: int = 64,
        min_hertz: float = 125.0,
        max_hertz: float | None = 7500.0,
        floor: float = 0.001,
        *,
        window_samples: int = 400,
        hop_samples: int = 160,
        fft_size: int | None = None,
        power: float = 1.0,
        pad_end: bool = False,
        window: str = "hann",
        sample_rate: int = 16000,
        normalize: Normalize = None,
        normalize_variance: bool = True,
    ) -> None:
        count = arguments.integer("num_bins", num_bins, 1, MAX_BINS)
        recipe, settings = stft_recipe(sample_rate, window_samples, hop_samples, fft_size, power, pad_end, window)
        limits, floor = band(min_hertz, max_hertz, sample_rate), arguments.number("floor", floor, 1e-37, 1e37)
        filters = kaldi_filters(count, recipe.fft_size, sample_rate, **limits)
        recipe = replace(recipe, filters=filters, floor=floor, logarithm=True)
        super().__init__(recipe, {**limits, "floor": floor, **settings}, normalize, normalize_variance)
