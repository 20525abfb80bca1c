"""The Corpus: what is known of each utterance without decoding it."""

import copy
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from .. import arguments
from ..audio.codecs import Codec
from ..errors import REMEDY, CorpusError, Problem, listing, warn
from ..index import editing, views, windows
from ..index.index import Index
from .filters import mask_by_field, mask_of
from .splitting import part_numbers
from .utterances import Utterance, utterances
from .values import UNCHANGEABLE, ReadOnlyList, column_of, table_of

if TYPE_CHECKING:
    import pandas
    import tensorflow as tf


class Corpus:
    """Made by `open_corpus`. The attributes have one entry per readable utterance, in stored order.

    It cannot be changed. Its methods give views, for which no audio is read or copied.
    """

    def __init__(self, index: Index) -> None:
        self._index = index

    def __len__(self) -> int:
        return len(self._index)

    def __repr__(self) -> str:
        hours, shards = self.durations.sum() / 3600, self.num_shards
        return f"<Corpus: {len(self)} utterances, {hours:.2f} h, {shards} shards, {len(self.problems)} problems>"

    def _repr_html_(self) -> str:
        from ..notebook.corpus import corpus_html

        return corpus_html(self)

    def __iter__(self) -> Iterator[Utterance]:
        return utterances(self._index)

    def __getitem__(self, row: int) -> Utterance:
        if isinstance(row, bool) or not hasattr(row, "__index__") or np.ndim(row):
            raise TypeError(f"corpus[i] takes a row number, not {row!r:.80}. See corpus.filter and corpus.field.")
        if not -len(self) <= operator.index(row) < len(self):
            raise IndexError(f"The corpus has {len(self)} utterances, so there is no row {row}.")
        return next(utterances(self._index, [operator.index(row) % len(self)]))

    def __setitem__(self, *_: Any) -> NoReturn:
        raise TypeError(UNCHANGEABLE)

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and (type(self) is Corpus or hasattr(type(self), name) or name in vars(self)):
            raise AttributeError(UNCHANGEABLE)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not isinstance(value, ReadOnlyList)}

    def __add__(self, other: "Corpus") -> "Corpus":
        return self.concatenate(other) if isinstance(other, Corpus) else NotImplemented

    @cached_property
    def ids(self) -> list[str]:
        return ReadOnlyList(self.field("id"))

    @cached_property
    def texts(self) -> list[str | None]:
        return ReadOnlyList(self.field("text"))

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
        return ReadOnlyList(sorted({name for fields in self._index.fields() for name in fields}))

    @property
    def audio_fields(self) -> list[str]:
        """The names of the further audio that some utterance has, such as "clean"."""
        return self._index.audio_fields

    @property
    def problems(self) -> list[Problem]:
        """The utterances that could not be indexed, each with `id`, `place` and `cause`."""
        return ReadOnlyList(self._index.problems)

    def field(self, name: str) -> list[Any]:
        """A field such as "speaker" of each utterance; None where it is absent. Letter case does not matter."""
        return self._index.field(name)

    def to_pandas(self) -> "pandas.DataFrame":
        """The columns id, text, duration, num_samples, sample_rate and channels, any events, and the fields."""
        import pandas

        return pandas.DataFrame(table_of(self._index))

    def with_fields(self, /, **fields: Iterable[Any] | Callable[[Utterance], Any]) -> "Corpus":
        """With fields added or replaced. The utterances keep their order and their random draws.

        Args:
            **fields: Each is a value for each utterance, a dict or a Series by id, or a function of an `Utterance` as
                it is here. None or NaN takes the field away. `text`, `id` and `events` can be set too.
        """
        columns = {name: column_of(self._index, name, given) for name, given in fields.items()}
        changed = copy.copy(self)
        changed._index = editing.with_values(self._index, columns)
        return changed

    def windows(self, seconds: float, hop_seconds: float | None = None) -> "Corpus":
        """Spans that start at each multiple of the hop inside an utterance, up to the first that reaches its end.

        That one may be shorter. Each has its utterance's fields, `window_of` (its id) and `window_start` (seconds), and
        its part of the events and the audio fields. A text stays only on a window that is the whole utterance.

        Args:
            hop_seconds: By default `seconds`.
        """
        seconds = arguments.number("seconds", seconds, 0, 1e9)
        hop_seconds = seconds if hop_seconds is None else arguments.number("hop_seconds", hop_seconds, 0, 1e9)
        return Corpus(windows.windows(self._index, seconds, hop_seconds))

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
            ids: The ids to keep.
            min_seconds, max_seconds: Inclusive bounds.
            **fields: The value that a field must have, as in `speaker="s1"`, or any collection of such values.
                Values and ids that no utterance has give a warning.
        """
        mask = np.ones(len(self), bool) if keep is None else mask_of(self._index, keep)
        if min_seconds is not None:
            mask &= self.durations >= arguments.number("min_seconds", min_seconds, 0)
        if max_seconds is not None:
            mask &= self.durations <= arguments.number("max_seconds", max_seconds, 0)
        unknown: list[str] = []
        for name, wanted in [*([] if ids is None else [("id", ids)]), *fields.items()]:
            matches, message = mask_by_field(self._index, name, wanted)
            mask &= matches
            unknown += filter(None, [message])
        if not mask.any():
            raise CorpusError("\n".join([f"The filter leaves none of the {len(self)} utterances. Widen it.", *unknown]))
        if unknown:
            warn("\n".join(unknown))
        return Corpus(views.subset(self._index, mask))

    def split(
        self, parts: int | float | Sequence[float], *, by: str = "id", seed: int = 0, stratify: str | None = None
    ) -> list["Corpus"]:
        """Random parts that together hold each utterance once. They do not depend on the order of the files.

        Args:
            parts: Shares of the utterances, as in `(0.8, 0.1, 0.1)`; the first of two; or a number of equal parts.
            by: A field, such as "speaker", each of whose values ends up in one part only.
            stratify: A field, such as "label", each of whose values is shared out alike, as far as `by` allows.
        """
        numbers, count = part_numbers(self._index, parts, by, seed, stratify)
        return [Corpus(views.subset(self._index, numbers == number)) for number in range(count)]

    def concatenate(self, *others: "Corpus") -> "Corpus":
        """This corpus, then the others, as `+` gives. `Corpus.concatenate([a, b])` works too."""
        corpora = [each for part in (self, *others) for each in (part if isinstance(part, list | tuple) else [part])]
        if not corpora or not all(isinstance(corpus, Corpus) for corpus in corpora):
            raise TypeError(f"Only corpora can be concatenated, not {corpora!r}.")
        return Corpus(views.concatenation([corpus._index for corpus in corpora]))

    def dataset(self, on_error: str = "raise") -> "tf.data.Dataset":
        """The undecoded records in stored order, for a pipeline of your own.

        Each is a dict of `audio` (the bytes of one encoded file), `id`, `text`, `index`, `sample_rate`,
        `channel` (-1 if none is named), and `start` and `num_samples`, the part of `audio` that is the utterance.

        Args:
            on_error: "raise" refuses a corpus that has problems, as a Pipeline does; "skip" leaves those out.
        """
        from ..reader.records import record_dataset

        if arguments.choice("on_error", on_error, ("raise", "skip")) == "raise" and (problems := self.problems):
            more = f"\nSo it is with {len(problems) - 1} more:{listing(problems[1:])}" * (len(problems) > 1)
            raise CorpusError(f"{problems[0]} {REMEDY}{more}")
        return record_dataset(self._index)
