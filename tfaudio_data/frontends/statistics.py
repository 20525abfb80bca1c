"""The mean and the standard deviation of each bin over a corpus, for global normalisation."""

import os
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from tqdm import tqdm

from ..corpus.corpus import Corpus
from ..errors import CorpusError
from .json_files import read_object, write_object

Normalize: TypeAlias = "str | os.PathLike[str] | Statistics | Mapping[str, Any] | None"


def _vector(name: str, values: Any) -> np.ndarray:
    try:
        vector = np.array(values, np.float64)
    except (ValueError, TypeError):
        vector = np.zeros(())
    if vector.ndim != 1 or not np.isfinite(vector).all():
        raise ValueError(f"{name} must be a list of finite numbers, one for each bin, but is {values!r:.80}.")
    return vector


def over_all(pipeline: Any, **changes: Any) -> Any:
    """A Pipeline like this one whose epoch holds each utterance once, without labels and SpecAugment's masks."""
    masks = [step.augmentation for step in pipeline._steps.masking]
    return pipeline._with(
        corpus=Corpus(pipeline.corpus._index),  # without a mixture's shares
        augment=[item for item in pipeline.augment if item not in masks],
        **{"labels": None, "cache": None, "rank": 0, "num_ranks": 1, "input_context": None, "sub_epochs": 1} | changes,
    )


class Statistics:
    """What a front end takes as `normalize`.

    Attributes:
        mean: float64 `[num_bins]`, over all frames.
        std: Their standard deviation.
        num_frames: How many there were, if known.
        front_end: The config of the front end that made them, if known. Any other then refuses the statistics.
    """

    def __init__(
        self, mean: Any, std: Any, *, num_frames: int | None = None, front_end: Mapping[str, Any] | None = None
    ) -> None:
        self.mean, self.std = _vector("mean", mean), _vector("std", std)
        if len(self.mean) != len(self.std):
            raise ValueError(f"mean and std must have one length, but have {len(self.mean)} and {len(self.std)}.")
        if (self.std < 0).any():
            raise ValueError(f"std must not be negative, but holds {self.std.min():g}.")
        self.num_frames, self.front_end = num_frames, None if front_end is None else dict(front_end)

    @classmethod
    def from_pipeline(cls, pipeline: Any, epoch: int = 0) -> "Statistics":
        """Over each utterance of a Pipeline once, whatever its ranks, sub-epochs or mixture, with the draws of `epoch`.

        Padding, rows of weight 0 and SpecAugment's masks, which come after normalisation, do not count.
        """
        if pipeline.features is None:
            raise ValueError('The pipeline gives waveforms. Build it with a front end, such as features="logmel".')
        pipeline, epoch = over_all(pipeline), epoch // pipeline.sub_epochs
        count, mean, spread = 0, np.zeros(1), np.zeros(1)
        batches = pipeline.epoch(epoch).as_numpy_iterator()
        for batch in tqdm(batches, "statistics", pipeline.steps_per_epoch, leave=False, disable=None, delay=2):
            lengths = np.where(batch["weight"] > 0, batch["input_lengths"], 0)
            frames = batch["inputs"][np.arange(batch["inputs"].shape[1]) < lengths[:, None]].astype(np.float64)
            if not len(frames):
                continue
            # Each channel's frames count as frames.
            frames = np.moveaxis(frames, 1, -1).reshape(-1, frames.shape[1]) if frames.ndim > 1 else frames[:, None]
            # Merging means and squared distances loses no digits, as a sum of squares would.
            own = frames.mean(axis=0)
            frames -= own
            share = len(frames) / (count + len(frames))
            spread = spread + np.einsum("ij,ij->j", frames, frames) + (own - mean) ** 2 * count * share
            mean, count = mean + (own - mean) * share, count + len(frames)
        if not count:
            raise CorpusError("No utterance could be read, so there are no statistics. Repair the corpus.")
        config = None if isinstance(pipeline.features, str) else pipeline.features.get_config()
        return cls(mean, np.sqrt(spread / count), num_frames=count, front_end=config)

    def save(self, path: "str | os.PathLike[str]") -> None:
        """As JSON."""
        origin = {"front_end": self.front_end, "num_frames": self.num_frames}
        write_object(path, origin | {"mean": self.mean.tolist(), "std": self.std.tolist()})

    @classmethod
    def load(cls, path: "str | os.PathLike[str]") -> "Statistics":
        stored = read_object(path)
        try:
            origin = {name: stored.get(name) for name in ("num_frames", "front_end")}
            return cls(stored.get("mean"), stored.get("std"), **origin)
        except (ValueError, TypeError) as error:
            raise ValueError(f"{os.fspath(path)}: {error} `tfaudio-data stats` writes such a file.") from None


def statistics_for(settings: Mapping[str, Any], normalize: Any) -> Statistics:
    """The statistics that `normalize` stands for, if they fit a front end with these settings."""
    if isinstance(normalize, Mapping):
        normalize = Statistics(normalize.get("mean"), normalize.get("std"), front_end=normalize.get("front_end"))
    elif isinstance(normalize, str | os.PathLike) and os.path.isfile(normalize):
        normalize = Statistics.load(normalize)
    if not isinstance(normalize, Statistics):
        raise ValueError(
            f'normalize must be None, "utterance", "frame", Statistics or the path of their file, but is '
            f"{normalize!r}. For global normalisation, write that file with `tfaudio-data stats`."
        )
    made_with = {"num_bins": len(normalize.mean)}
    for name, value in (*(normalize.front_end or {}).items(), *made_with.items()):
        if value != settings.get(name):
            raise ValueError(
                f"The statistics are of features with {name}={value!r:.40}, but this front end has "
                f"{name}={settings.get(name)!r}. Compute them again with its settings, and without normalize."
            )
    return normalize
