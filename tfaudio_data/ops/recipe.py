"""The steps that all front ends are made of, as plain numbers.

native/signal/front_end.c and ops/stock_features.py both follow a recipe, and know no front end by name.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf

EDGES = ("zeros", "reflect", "symmetric")  # `Edges` in native/signal/logmel.h
NORMALIZATIONS = ("as_is", "centred", "standardized", "frame")  # `Normalization` in native/signal/front_end.h
MIN_PEAK = 1e-30
MIN_DEVIATION = 0.01  # RETURNN's; a bin that hardly varies would otherwise become rounding noise
MIN_FRAME_DEVIATION = 1e-10  # as in native/signal/front_end.c


@dataclass(frozen=True, eq=False, kw_only=True)
class Recipe:
    """From a waveform to features, in the order of the fields.

    Attributes:
        peak_normalization: Divides the waveform by its largest magnitude.
        min_samples: A shorter waveform is filled up with silence. This has to give one frame.
        margins: Samples added before and after it, as `np.pad` adds them in the mode `edges`.
        remove_offset: Takes each frame's mean from it.
        preemphasis: `x[i] - preemphasis * x[i - 1]` within a frame, whose first sample precedes itself.
        exponent: The spectrum is `(re**2 + im**2 + spectrum_floor) ** (exponent / 2)`.
        filters: `[num_filters, fft_size // 2 + 1]`, on the spectrum. None keeps each frequency.
        floor: Added before the natural logarithm, which is taken if `logarithm` is set.
        min_power: Smaller values are raised to it.
        log_range: Logarithms further than this below the utterance's largest are raised.
        mixing: `[num_filters, num_bins]`, such as a cosine transform.
        shift: With `scale`, gives `(x - shift) * scale`. Each is one number, or one for each bin.
        normalization: Of each bin over the utterance, or with `"frame"` of each frame over its bins.
    """

    peak_normalization: bool = False
    min_samples: int
    margins: tuple[int, int] = (0, 0)
    edges: str = "zeros"
    hop: int
    remove_offset: bool = False
    preemphasis: float = 0.0
    window: np.ndarray
    fft_size: int
    spectrum_floor: float = 0.0
    exponent: float = 2.0
    filters: np.ndarray | None
    floor: float = 0.0
    logarithm: bool = True
    min_power: float = 0.0
    log_range: float = math.inf
    mixing: np.ndarray | None = None
    shift: Any = 0.0
    scale: Any = 1.0
    normalization: str = "as_is"

    @property
    def num_bins(self) -> int:
        if self.filters is None:
            return self.fft_size // 2 + 1
        return len(self.filters) if self.mixing is None else self.mixing.shape[1]

    @property
    def rescales(self) -> bool:
        return bool(np.any(self.shift != 0) or np.any(self.scale != 1))

    @property
    def needs_whole(self) -> str | None:
        """The step that makes a frame depend on the whole utterance, if there is one."""
        if self.peak_normalization:
            return "divides by the utterance's peak"
        if math.isfinite(self.log_range):
            return "sets a floor below the utterance's loudest level"
        return "normalises by utterance" if self.normalization in ("centred", "standardized") else None

    def num_frames(self, num_samples: Any, ops: Any = tf) -> tf.Tensor:
        return 1 + (ops.maximum(num_samples, self.min_samples) + (sum(self.margins) - len(self.window))) // self.hop

    def frames_for(self, num_samples: int) -> int:
        return 1 + (max(num_samples, self.min_samples) + sum(self.margins) - len(self.window)) // self.hop

    @cached_property
    def kernel_inputs(self) -> tuple[np.ndarray, ...]:
        """What `read_front_end` in native/front_end_inputs.c reads; nothing for an FFT size that the kernel lacks."""
        if self.fft_size < 8 or self.fft_size % 2 or 30**16 % self.fft_size:
            return ()
        sizes = [self.hop, self.fft_size, self.num_bins, self.min_samples, *self.margins, EDGES.index(self.edges)]
        sizes += [self.remove_offset, self.peak_normalization, NORMALIZATIONS.index(self.normalization)]
        if (self.spectrum_floor, self.exponent, self.logarithm) != (0, 2, True):
            sizes += [not self.logarithm, *np.array([self.exponent, self.spectrum_floor], np.float32).view(np.int32)]
        lowest = math.log(self.min_power) if self.min_power else -math.inf
        numbers = [self.floor, self.preemphasis, lowest, self.log_range, MIN_DEVIATION]
        if self.rescales:
            numbers += [*np.broadcast_to(self.shift, self.num_bins), *np.broadcast_to(self.scale, self.num_bins)]
        mixing = np.zeros(0) if self.mixing is None else np.pad(self.mixing, [(0, 0), (0, -self.num_bins % 8)])
        filters = np.zeros(0) if self.filters is None else self.filters
        floats = (np.asarray(values, np.float32) for values in (self.window, filters, mixing, numbers))
        return *floats, np.array(sizes, np.int32)
