"""What the ready front ends share: a recipe, normalisation and a record of their settings."""

from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf

from .. import arguments
from ..ops.recipe import MIN_DEVIATION, Recipe
from ..ops.stock_features import stock_features
from .base import FrontEnd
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


class MelFrontEnd(FrontEnd):
    """A front end that follows a `Recipe`.

    Args:
        settings: The subclass's arguments, checked, with `sample_rate` among them.
        normalize: `"utterance"` gives each bin the mean 0 and the variance 1 over each utterance. `Statistics`,
            or the path of their file, do so over the corpus that they were taken from.
        normalize_variance: False takes only the mean away.

    Attributes:
        hop: The samples from one frame to the next.
    """

    name: ClassVar[str]

    def __init__(self, recipe: Recipe, settings: dict[str, Any], normalize: Normalize, normalize_variance: bool):
        self.sample_rate, self.num_bins, self.hop = settings["sample_rate"], recipe.num_bins, recipe.hop
        self._settings = {"name": self.name, "num_bins": self.num_bins, **settings}
        self._variance = arguments.flag("normalize_variance", normalize_variance)
        self._normalize: Any = normalize
        if isinstance(normalize, str) and normalize == "utterance":
            recipe = replace(recipe, normalization="standardized" if self._variance else "centred")
        elif normalize is not None:
            statistics = statistics_for(self._settings, normalize)
            deviation = np.maximum(statistics.std, MIN_DEVIATION) if self._variance else 1
            recipe = replace(
                recipe, shift=recipe.shift + statistics.mean / recipe.scale, scale=recipe.scale / deviation
            )
            self._normalize = {"mean": statistics.mean.tolist(), "std": statistics.std.tolist()}
        self.recipe = self._recipe_of_settings = recipe
        self.padded_samples = recipe.min_samples

    @property
    def is_overridden(self) -> bool:
        """Whether code of one's own has a say in the features, so that the recipe does not tell them."""
        methods = (getattr(getattr(self, name), "__func__", None) for name in ("stock_batch", "num_frames"))
        return tuple(methods) != (MelFrontEnd.stock_batch, MelFrontEnd.num_frames)

    @cached_property
    def frame_grid(self) -> tuple[float, float]:
        if self.frames_for(2**22) != self.recipe.frames_for(2**22):
            return super().frame_grid
        return len(self.recipe.window) / 2 - self.recipe.margins[0], self.recipe.hop

    def real_frames(self, num_samples: Any) -> tf.Tensor:
        if self.is_overridden:
            return self.num_frames(num_samples)
        return tf.maximum(replace(self.recipe, min_samples=0).num_frames(num_samples), 1)

    def frames_for(self, num_samples: int) -> int:
        return super().frames_for(num_samples) if self.is_overridden else self.recipe.frames_for(num_samples)

    def clean_batch(self, waveforms: tf.Tensor, lengths: tf.Tensor | None) -> tf.Tensor:
        return (super().clean_batch if self.is_overridden else self.stock_batch)(waveforms, lengths)

    def num_frames(self, num_samples: Any) -> tf.Tensor:
        return self.recipe.num_frames(num_samples)

    def stock_batch(self, waveforms: tf.Tensor, lengths: tf.Tensor | None) -> tf.Tensor:
        return stock_features(self.recipe, waveforms, lengths)

    def kernel_inputs(self) -> tuple[np.ndarray, ...]:
        return () if self.is_overridden else self.recipe.kernel_inputs

    def get_config(self) -> dict[str, Any]:
        """The arguments with which `front_end` builds it again."""
        if self._normalize is None:
            return dict(self._settings)
        return self._settings | {"normalize": self._normalize, "normalize_variance": self._variance}

    def __repr__(self) -> str:
        shown = {name: "..." if isinstance(value, dict) else repr(value) for name, value in self.get_config().items()}
        return f"{type(self).__name__}({', '.join(f'{name}={shown[name]}' for name in shown if name != 'name')})"
