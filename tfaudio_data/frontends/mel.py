"""What the spectral front ends share: a recipe, normalisation and a record of their settings."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf

from .. import arguments
from ..ops.recipe import MIN_DEVIATION, Recipe
from ..ops.stock_features import stock_features
from .ready import ReadyFrontEnd
from .statistics import Normalize, statistics_for

MAX_BINS = 4096
MAX_WINDOW = 2**16


def hann(size: int) -> np.ndarray:
    """The periodic window."""
    return np.hanning(size + 1)[:-1]


def timing(window_seconds: Any, hop_seconds: Any, sample_rate: int) -> dict[str, float]:
    """The two arguments, checked."""
    longest = MAX_WINDOW / sample_rate
    return {
        "window_seconds": arguments.number("window_seconds", window_seconds, 8 / sample_rate, longest),
        "hop_seconds": arguments.number("hop_seconds", hop_seconds, 1 / sample_rate, longest),
    }


class MelFrontEnd(ReadyFrontEnd):
    """A front end that follows a `Recipe`.

    Args:
        settings: The subclass's arguments, checked, with `sample_rate` among them.
        normalize: `"utterance"` gives each bin the mean 0 and the variance 1 over each utterance. `Statistics`,
            or the path of their file, do so over the corpus that they were taken from. `"frame"` does so for
            each frame over its bins.
        normalize_variance: False takes only the mean away.

    Attributes:
        hop: The samples from one frame to the next.
    """

    def __init__(self, recipe: Recipe, settings: dict[str, Any], normalize: Normalize, normalize_variance: bool):
        self.sample_rate, self.num_bins, self.hop = settings["sample_rate"], recipe.num_bins, recipe.hop
        size = {"num_bins": self.num_bins}
        self._settings = {"name": self.name, **({} if recipe.filters is None else size), **settings}
        self._variance = arguments.flag("normalize_variance", normalize_variance)
        self._normalize: Any = normalize
        if isinstance(normalize, str) and normalize == "utterance":
            recipe = replace(recipe, normalization="standardized" if self._variance else "centred")
        elif isinstance(normalize, str) and normalize == "frame":
            arguments.choice('normalize_variance, with normalize="frame",', self._variance, [True])
            recipe = replace(recipe, normalization="frame")
        elif normalize is not None:
            statistics = statistics_for(self._settings | size, normalize)
            deviation = np.maximum(statistics.std, MIN_DEVIATION) if self._variance else 1
            recipe = replace(
                recipe, shift=recipe.shift + statistics.mean / recipe.scale, scale=recipe.scale / deviation
            )
            self._normalize = {"mean": statistics.mean.tolist(), "std": statistics.std.tolist()}
        self.recipe = self._recipe_of_settings = recipe
        self.padded_samples = recipe.min_samples

    @cached_property
    def frame_grid(self) -> tuple[float, float]:
        if self.frames_for(2**22) != self.recipe.frames_for(2**22):
            return super().frame_grid
        return len(self.recipe.window) / 2 - self.recipe.margins[0], self.recipe.hop

    def real_frames(self, num_samples: Any) -> tf.Tensor:
        added = self.recipe.num_frames(num_samples) - replace(self.recipe, min_samples=0).num_frames(num_samples)
        return tf.maximum(self.num_frames(num_samples) - added, 1)

    def frames_for(self, num_samples: int) -> int:
        return super().frames_for(num_samples) if self.is_overridden else self.recipe.frames_for(num_samples)

    def frames_in(self, ops: Any, num_samples: Any) -> Any:
        return self.recipe.num_frames(num_samples, ops)

    def features_in(self, ops: Any, waveforms: Any, lengths: Any) -> Any:
        return stock_features(self.recipe, waveforms, lengths, ops)

    def kernel_inputs(self) -> tuple[np.ndarray, ...]:
        return () if self.is_overridden else self.recipe.kernel_inputs

    def get_config(self) -> dict[str, Any]:
        """The arguments with which `front_end` builds it again."""
        config = self._settings | self._own_class(self.recipe is not self._recipe_of_settings)
        if self._normalize is None:
            return config
        return config | {"normalize": self._normalize, "normalize_variance": self._variance}
