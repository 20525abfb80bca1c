"""The input of OpenAI's Whisper models."""

import math

from .. import arguments
from ..ops.recipe import Recipe
from .filters import slaney_filters
from .mel import MAX_BINS, MelFrontEnd, hann
from .statistics import Normalize

RATE, WINDOW, HOP = 16000, 400, 160


class WhisperLogMel(MelFrontEnd):
    """`(log10(mel power) + 4) / 4`, no lower than 2 under the utterance's largest: `WhisperFeatureExtractor`.

    Frames are centred, with the waveform reflected at its ends, and `n` samples give `n // 160` of them.

    Args:
        num_bins: 80, or 128 for large-v3 and later.
        pad_seconds: Shorter waveforms are filled up with silence. The pretrained models take 30, which gives
            3,000 frames. A longer waveform is not cut.
        normalize: `"utterance"`, or `Statistics` or the path of their file.
    """

    name = "whisper"

    def __init__(
        self,
        num_bins: int = 80,
        *,
        sample_rate: int = RATE,
        pad_seconds: float = 0.0,
        normalize: Normalize = None,
        normalize_variance: bool = True,
    ) -> None:
        count = arguments.integer("num_bins", num_bins, 1, MAX_BINS)
        if sample_rate != RATE:
            raise ValueError(f"Whisper's features are made at {RATE} Hz, but sample_rate is {sample_rate!r}.")
        pad_seconds = arguments.number("pad_seconds", pad_seconds, 0, 3600)
        recipe = Recipe(
            min_samples=max(round(pad_seconds * RATE), WINDOW // 2 + 1),  # what one reflection needs
            margins=(WINDOW // 2, WINDOW // 2 - HOP),  # Whisper drops the last centred frame
            edges="reflect",
            hop=HOP,
            window=hann(WINDOW),
            fft_size=WINDOW,
            filters=slaney_filters(count, WINDOW, RATE, 0, RATE / 2),
            min_power=1e-10,
            log_range=math.log(1e8),
            shift=-math.log(1e4),
            scale=1 / math.log(1e4),
        )
        super().__init__(recipe, {"sample_rate": RATE, "pad_seconds": pad_seconds}, normalize, normalize_variance)
