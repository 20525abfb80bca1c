"""What there is to batch, whatever the batching: the rows within the limits, and those that are excluded."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..augment.lengths import Lengths
from ..corpus.corpus import Corpus
from ..errors import CorpusError, Problem, listing, warn
from ..index.index import Index
from ..reader.table import Table
from .settings import Selection

CHUNK = 1 << 16
InputLengths = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from rows and their samples to their `input_lengths`


class Material(NamedTuple):
    corpus: Corpus
    table: Table
    keep: np.ndarray
    excluded: np.ndarray | None  # they keep their places
    lengths: Lengths
    label_lengths: np.ndarray | None  # the most that each row can have
    padded_samples: int  # what the front end fills a shorter row up to
    is_limited: bool  # whether no batch may be wider than the longest row
    shares_crops: bool  # whether a mixture shares out seconds that are out of proportion to the stored ones


def excluded_rows(index: Index, ids: frozenset[str] | None) -> np.ndarray | None:
    if not ids:
        return None
    wanted = {name.encode(errors="surrogatepass") for name in ids}
    mask = np.fromiter((name in wanted for name in index.raw_strings("id")), bool, len(index))
    if unknown := sorted(
        ids.difference(index.strings("id", np.flatnonzero(mask)), (each.id for each in index.problems))
    ):
        raise ValueError(
            f"exclude has {len(unknown)} id(s) that the corpus lacks. Spell them as corpus.ids and "
            f"pipeline.explain() do:{listing(list(map(repr, unknown)))}"
        )
    return mask


def _breaches(limits: Selection, shortest: np.ndarray, longest: np.ndarray, labels: np.ndarray) -> dict[int, str]:
    causes = {}
    if (ratio := limits.min_inputs_per_label) is not None:
        for i in np.flatnonzero(shortest < ratio * labels - 1e-9).tolist():
            causes[i] = f"can have {shortest[i]} inputs for {labels[i]} labels, under min_inputs_per_label={ratio:g}"
    if (most := limits.max_label_length) is not None:
        for i in np.flatnonzero(labels > most).tolist():
            causes[i] = f"can have {labels[i]} labels, over max_label_length={most}"
    if (most := limits.max_input_length) is not None:
        for i in np.flatnonzero(longest > most).tolist():
            causes[i] = f"can have an input length of {longest[i]}, over max_input_length={most}"
    return dict(sorted(causes.items()))


def keep_to_limits(material: Material, limits: Selection, input_lengths: InputLengths) -> list[Problem]:
    """Takes out of `material.keep` what would break a limit under any draw, and gives it."""
    index, keep, labels = material.table.index, material.keep, material.label_lengths
    given = [name for name in ("max_label_length", "min_inputs_per_label") if getattr(limits, name) is not None]
    if given and labels is None:
        raise ValueError(
            f"{given[0]} needs labels that are sequences, such as Characters. Pass those, or leave it out."
        )
    if not given and limits.max_input_length is None:
        return []
    causes: dict[int, str] = {}
    for start in range(0, len(index), CHUNK):
        rows = start + np.flatnonzero(keep[start : start + CHUNK])
        possible = material.lengths.possible(
            *(index[name][rows].astype(np.int64) for name in ("num_samples", "sample_rate"))
        )
        shortest, longest = (input_lengths(rows, samples) for samples in (possible.min(axis=0), possible.max(axis=0)))
        found = _breaches(
            limits, shortest, longest, np.zeros_like(rows) if labels is None else labels[rows].astype(int)
        )
        causes |= {int(rows[i]): cause for i, cause in found.items()}
    rows = np.array(list(causes), np.int64)
    problems = list(map(Problem, index.strings("id", rows), map(index.place, index.paths(rows)), causes.values()))
    keep[rows] = False
    if not keep.any():
        raise CorpusError(f"{problems[0]} All utterances break a limit, and none is left. Widen the limits.")
    if problems:
        warn(f"The limits leave out {len(problems)} utterance(s); see pipeline.skipped:{listing(problems)}")
    return problems
