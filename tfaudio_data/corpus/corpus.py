"""The Corpus: what is known of each utterance without decoding it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import arguments
from ..audio.codecs import Codec
from ..errors import CorpusError, Problem, listing, warn
from ..index import views
from ..index.index import Index
from .filters import mask_by_field, mask_of, part_numbers
from .utterances import Utterance, utterances

if TYPE_CHECKING:
    import tensorflow as tf


class Corpus:
    """Made by `open_corpus`. The attributes have one entry per readable utterance, in stored order."""

    def __init__(self, index: Index) -> None:
        self._index = index

    def __len__(self) -> int:
        return len(self._index)

    def __repr__(self) -> str:
        hours, shards = self.durations.sum() / 3600, self.num_shards
        return f"<Corpus: {len(self)} utterances, {hours:.2f} h, {shards} shards, {len(self.problems)} problems>"

    def __iter__(self) -> Iterator[Utterance]:
        return utterances(self._index)

    def __add__(self, other: "Corpus") -> "Corpus":
        return self.concatenate(other) if isinstance(other, Corpus) else NotImplemented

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
    def speakers(self) -> list[Any]:
        return self.field("speaker")

    @property
    def codecs(self) -> list[str]:
        """Such as "flac". Samples without a header are "pcm", and stored features without audio "none"."""
        names = {codec.value: codec.family for codec in Codec}
        return [names[codec] for codec in self._index["codec"].tolist()]

    @property
    def formats(self) -> list[str]:
        """Such as "oggzip"."""
        return np.repeat(np.array(self._index.strings("format"), object), self._index["shard_size"]).tolist()

    @property
    def num_shards(self) -> int:
        return len(self._index["shard_size"])

    @cached_property
    def field_names(self) -> list[str]:
        """The fields besides the id and the text that some utterance has, sorted."""
        return sorted({name for fields in self._index.fields() for name in fields})

    @property
    def problems(self) -> list[Problem]:
        """The utterances that could not be indexed, each with `id`, `place` and `cause`."""
        return self._index.problems

    def field(self, name: str) -> list[Any]:
        """A field such as "speaker" of each utterance; None where it is absent."""
        return self._index.field(name)

    def filter(
        self,
        keep: Callable[[Utterance], object] | Iterable[bool] | Iterable[int] | slice | None = None,
        /,
        *,
        ids: Iterable[str] | None = None,
        min_seconds: float | None = None,
        max_seconds: float | None = None,
        **fields: Any,
    ) -> "Corpus":
        """The utterances that meet all the conditions, in stored order. No audio is copied or read.

        Args:
            keep: A function of an `Utterance`, a mask such as `corpus.durations < 10`, row numbers or a slice.
            ids: The ids to keep. Those that the corpus lacks give a warning.
            min_seconds, max_seconds: Inclusive bounds.
            **fields: The value that a field must have, as in `speaker="s1"`, or a list of such values.
        """
        mask = np.ones(len(self), bool) if keep is None else mask_of(self._index, keep)
        if ids is not None:
            wanted = {ids} if isinstance(ids, str) else set(ids)
            mask &= np.array([name in wanted for name in self.ids], bool)
            if unknown := sorted(map(repr, wanted.difference(self.ids))):
                warn(f"{len(unknown)} of the ids to keep are not in the corpus:{listing(unknown)}")
        if min_seconds is not None:
            mask &= self.durations >= arguments.number("min_seconds", min_seconds, 0)
        if max_seconds is not None:
            mask &= self.durations <= arguments.number("max_seconds", max_seconds, 0)
        for name, value in fields.items():
            mask &= mask_by_field(self._index, name, value)
        if not mask.any():
            raise CorpusError(f"The filter leaves none of the {len(self)} utterances. Widen it.")
        return Corpus(views.subset(self._index, mask))

    def split(self, parts: int | float | Sequence[float], *, by: str = "id", seed: int = 0) -> list["Corpus"]:
        """Random parts that together hold each utterance once. They do not depend on the order of the files.

        Args:
            parts: Shares of the utterances, as in `(0.8, 0.1, 0.1)`; the first of two; or a number of equal parts.
            by: A field, such as "speaker", each of whose values ends up in one part only.
        """
        numbers, count = part_numbers(self._index, parts, by, seed)
        return [Corpus(views.subset(self._index, numbers == number)) for number in range(count)]

    def concatenate(self, *others: "Corpus") -> "Corpus":
        """This corpus, then the others, as `+` gives. `Corpus.concatenate([a, b])` works too."""
        corpora = [each for part in (self, *others) for each in (part if isinstance(part, list | tuple) else [part])]
        if not corpora or not all(isinstance(corpus, Corpus) for corpus in corpora):
            raise TypeError(f"Only corpora can be concatenated, not {corpora!r}.")
        return Corpus(views.concatenation([corpus._index for corpus in corpora]))

    def dataset(self) -> "tf.data.Dataset":
        """The undecoded records in stored order, for a pipeline of your own.

        Each is a dict of `audio` (the bytes of one encoded file), `id`, `text`, `index`, `sample_rate`,
        `channel` (-1 if none is named), and `start` and `num_samples`, the part of `audio` that is the utterance.
        """
        from ..reader.records import record_dataset

        return record_dataset(self._index)
