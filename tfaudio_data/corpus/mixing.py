"""Mixtures: corpora, or the values of a field, in shares other than their natural ones."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .. import arguments
from ..errors import CorpusError
from ..index.fields import value_key
from ..index.index import Index
from ..index.pages import content_digest
from ..plan.kinds import ONCE
from .corpus import Corpus

MAX_REPEATS = 1000


class Share(NamedTuple):
    """Of one group. `share` and `wanted` are in the mixture's unit."""

    utterances: int
    hours: float
    share: float
    wanted: float


class Mixture(Corpus):
    """Made by `mix` or `balance`. It lists each utterance once; a Pipeline takes each as often as its group needs.

    Attributes:
        names: Of the groups.
        groups: For each utterance, the position of its group in `names`.
        unit: What is shared out.
    """

    def __init__(
        self,
        index: Index,
        names: list[str],
        groups: np.ndarray,
        *,
        weights: Mapping[Any, float] | Sequence[float] | None,
        temperature: float | None,
        unit: str,
        hours: float | None,
    ) -> None:
        super().__init__(index)
        self.names, self.groups = names, groups
        if weights is not None and temperature is not None:
            raise ValueError("Give weights or a temperature, not both.")
        self._weights = None if weights is None else self._listed(weights)
        self._temperature = 1.0 if temperature is None else arguments.number("temperature", temperature, 0.01)
        self.unit = arguments.choice("unit", unit, ("seconds", "utterances"))
        self._hours = None if hours is None else arguments.number("hours", hours, 1e-6, 1e9)

    def _listed(self, weights: Any) -> np.ndarray:
        if isinstance(weights, Mapping):
            spelled = {value_key(name): name for name in self.names}
            named = {
                str(name) if str(name) in self.names else spelled.get(value_key(name), str(name)): weight
                for name, weight in weights.items()
            }
            if odd := sorted(named.keys() ^ set(self.names)):
                raise ValueError(f"weights must name each group and no other, but does not for {odd[:10]!r}.")
            weights = [named[name] for name in self.names]
        if np.ndim(weights) != 1 or len(weights) != len(self.names):
            raise ValueError(f"weights must have a number for each of {self.names[:10]!r}, but is {weights!r}.")
        return np.array([arguments.number("each of weights", weight, 1e-12, 1e18) for weight in weights])

    def _amounts(self, rows: Any, delivered: np.ndarray | None) -> dict[str, np.ndarray]:
        """Of each group. `delivered` has each row's seconds in a batch, if they are cropped."""
        stored = self._index["num_samples"][rows] / self._index["sample_rate"][rows]
        units = {"stored": stored, "seconds": stored if delivered is None else delivered[rows], "utterances": None}
        return {unit: np.bincount(self.groups[rows], values, len(self.names)) for unit, values in units.items()}

    def _rates(self, rows: Any, delivered: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """For each group its share, and how often each of its `rows` comes in a pass."""
        amounts = self._amounts(rows, delivered)
        sizes, seconds = amounts[self.unit], amounts["stored"]
        if not sizes.all():
            raise CorpusError(f'No utterance of "{self.names[sizes.argmin()]}" is left to mix. Filter before mixing.')
        shares = (sizes / sizes.max()) ** (1 / self._temperature) if self._weights is None else self._weights
        rates = shares / sizes
        rates *= (seconds.sum() if self._hours is None else 3600 * self._hours) / (rates @ seconds)
        if rates.max() > MAX_REPEATS:
            raise ValueError(
                f'Each utterance of "{self.names[rates.argmax()]}" would come {rates.max():.0f} times in a pass, '
                f"which is over the limit of {MAX_REPEATS}. Lower its weight, the temperature or hours."
            )
        return shares / shares.sum(), rates

    def repeats(self, keep: np.ndarray, delivered: np.ndarray | None) -> np.ndarray:
        """For each row, in units of ONCE, so that the rows in `keep` make the shares."""
        return np.maximum(np.rint(self._rates(keep, delivered)[1] * ONCE), 1).astype(np.int32)[self.groups]

    def shares_of(self, rows: np.ndarray, keep: np.ndarray, delivered: np.ndarray | None) -> dict[str, Share]:
        amounts = self._amounts(rows, delivered)
        shares = amounts[self.unit] / max(amounts[self.unit].sum(), 1e-9)
        columns = (amounts["utterances"], amounts["stored"] / 3600, shares, self._rates(keep, delivered)[0])
        return {name: Share(*(column[i].item() for column in columns)) for i, name in enumerate(self.names)}

    def get_config(self) -> dict[str, Any]:
        return {
            "group_sizes": np.bincount(self.groups).tolist(),
            "groups": content_digest(self.groups, dtype=np.int32)[:12],
            "weights": None if self._weights is None else self._weights.tolist(),
            "temperature": str(self._temperature),  # JSON has no infinity
            "unit": self.unit,
            "hours": self._hours,
        }

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("This would lose the mixture's shares. Filter, split, cut and concatenate first, and mix last.")

    filter = split = windows = concatenate = __radd__ = _refuse

    def dataset(self, on_error: str = "raise") -> NoReturn:
        raise TypeError("This would lose the mixture's shares. Take a Pipeline, or the dataset of the unmixed corpus.")


def _plain(corpus: Any) -> Corpus:
    if isinstance(corpus, Mixture):
        corpus._refuse()
    if not isinstance(corpus, Corpus):
        raise TypeError(f"A corpus must come from open_corpus(), but one is {corpus!r}.")
    return corpus


def mix(
    corpora: Mapping[str, Corpus] | Sequence[Corpus],
    weights: Mapping[str, float] | Sequence[float] | None = None,
    *,
    temperature: float | None = None,
    unit: str = "seconds",
    hours: float | None = None,
) -> Mixture:
    """Several corpora as one, each with a set share of every pass.

    Args:
        corpora: By name, or a list, whose names are "0", "1" and so on.
        weights: The shares; they need not sum to 1.
        temperature: In their place, shares in proportion to `size ** (1 / temperature)`. 1, the default, keeps the
            natural ones, and `math.inf` makes them equal.
        unit: What is shared out: "seconds" of audio, after any crop, or "utterances".
        hours: The stored audio in a pass; by default that of all the corpora.
    """
    if not isinstance(corpora, Mapping | Sequence) or not corpora:
        raise TypeError(f"corpora must be a dict or a list of corpora, but is {corpora!r}.")
    named = corpora if isinstance(corpora, Mapping) else dict(enumerate(corpora))
    first, *others = parts = [_plain(corpus) for corpus in named.values()]
    groups = np.repeat(np.arange(len(parts), dtype=np.int32), [len(part) for part in parts])
    options: dict[str, Any] = {"weights": weights, "temperature": temperature, "unit": unit, "hours": hours}
    return Mixture(first.concatenate(*others)._index, list(map(str, named)), groups, **options)


def balance(
    corpus: Corpus,
    field: str,
    weights: Mapping[Any, float] | None = None,
    *,
    temperature: float | None = None,
    unit: str = "seconds",
    hours: float | None = None,
) -> Mixture:
    """As `mix`, of the values of a field such as "speaker" or "language". By default their shares are equal."""
    values = _plain(corpus)._index.spellings(field)
    if None in values:
        problem = corpus._index.problem(values.index(None), f'has no "{field}" to balance by', field)
        raise CorpusError(f"{problem} Name a field that all have, or filter the corpus first.")
    keys = {value: value_key(value) for value in sorted(set(map(str, values)), key=lambda text: (len(text), text))}
    shortest = {key: value for value, key in reversed(keys.items())}
    names = sorted(shortest.values())
    numbers = {keys[name]: number for number, name in enumerate(names)}
    groups = np.fromiter((numbers[keys[str(value)]] for value in values), np.int32, len(values))
    temperature = math.inf if weights is None and temperature is None else temperature
    return Mixture(corpus._index, names, groups, weights=weights, temperature=temperature, unit=unit, hours=hours)
