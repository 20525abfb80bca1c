"""The Corpus: what is known of each utterance without decoding it."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import Problem
from .index import Index

if TYPE_CHECKING:
    import tensorflow as tf


class Corpus:
    """Made by `open_corpus`. The attributes have one entry per readable utterance, in stored order."""

    def __init__(self, index: Index) -> None:
        self._index = index

    def __len__(self) -> int:
        return len(self._index)

    def __repr__(self) -> str:
        hours, shards = self.durations.sum() / 3600, len(self._index["shard_size"])
        return f"<Corpus: {len(self)} utterances, {hours:.2f} h, {shards} shards, {len(self.problems)} problems>"

    @cached_property
    def ids(self) -> list[str]:
        return self.field("id")

    @cached_property
    def texts(self) -> list[str | None]:
        return self.field("text")

    @property
    def durations(self) -> np.ndarray:
        """Seconds, exact to the sample."""
        return self.num_samples / self.sample_rates

    @property
    def num_samples(self) -> np.ndarray:
        return self._index["num_samples"].astype(np.int64)

    @property
    def sample_rates(self) -> np.ndarray:
        return self._index["sample_rate"].astype(np.int64)

    @property
    def channels(self) -> np.ndarray:
        return self._index["channels"].astype(np.int64)

    @property
    def problems(self) -> list[Problem]:
        """The utterances that could not be indexed, each with `id`, `place` and `cause`."""
        return self._index.problems

    def field(self, name: str) -> list[Any]:
        """A field such as "speaker" of each utterance; None where it is absent."""
        return self._index.field(name)

    def dataset(self) -> "tf.data.Dataset":
        """The undecoded records in stored order, for a pipeline of your own.

        Each is a dict of `audio` (the bytes of one encoded file), `id`, `text`, `index`, `sample_rate`,
        `channel` (-1 if none is named), and `start` and `num_samples`, the part of `audio` that is the utterance.
        """
        from ..pipeline.records import record_dataset

        return record_dataset(self._index)
