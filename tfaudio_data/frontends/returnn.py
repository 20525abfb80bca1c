"""RETURNN's `log_mel_filterbank`."""

from .. import arguments
from ..audio.limits import MAX_RATE
from ..ops.recipe import Recipe
from .filters import slaney_filters
from .mel import MAX_BINS, MelFrontEnd, hann, timing
from .statistics import Normalize


class ReturnnLogMel(MelFrontEnd):
    """`log(max(mel power, 1e-3))` of centred Hann windows, with an FFT of the window's own length.

    At 16 kHz, `n` samples give `1 + n // 160` frames, with silence beyond the waveform's ends.

    Args:
        peak_normalization: Divides each waveform by its largest magnitude first. RETURNN's datasets do so
            unless their option of this name is False.
        normalize: `"utterance"`, which is RETURNN's `"per_seq"`, or `Statistics` or the path of their file.
    """

    name = "returnn_logmel"

    def __init__(
        self,
        num_bins: int = 80,
        *,
        sample_rate: int = 16000,
        window_seconds: float = 0.025,
        hop_seconds: float = 0.01,
        peak_normalization: bool = False,
        normalize: Normalize = None,
        normalize_variance: bool = True,
    ) -> None:
        count = arguments.integer("num_bins", num_bins, 1, MAX_BINS)
        rate = arguments.integer("sample_rate", sample_rate, 1, MAX_RATE)
        seconds = timing(window_seconds, hop_seconds, rate)
        size, hop = (max(int(value * rate), 1) for value in seconds.values())  # RETURNN rounds down
        recipe = Recipe(
            peak_normalization=arguments.flag("peak_normalization", peak_normalization),
            min_samples=size % 2,
            margins=(size // 2, size // 2),
            hop=hop,
            window=hann(size),
            fft_size=size,
            filters=slaney_filters(count, size, rate, 0, rate / 2),
            min_power=1e-3,
        )
        settings = {"sample_rate": rate, **seconds, "peak_normalization": recipe.peak_normalization}
        super().__init__(recipe, settings, normalize, normalize_variance)
