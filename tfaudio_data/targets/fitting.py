"""Refusals of targets that would not fit the audio that the augmentations leave."""

from collections.abc import Sequence

import numpy as np

from ..augment.base import Augmentation
from ..augment.crop import Crop
from ..augment.lengths import Lengths
from ..augment.mixup import Mixup
from ..augment.steps import Steps
from ..augment.time_shift import TimeShift
from ..errors import CorpusError
from .encoder import Encoder
from .integers import Integers
from .target import Lookup, Setup, Target

USUAL_HOPS = (0.005, 0.008, 0.01, 0.0125, 0.016, 0.02, 0.025, 0.03, 0.032, 0.04)
_ADVICE = "for a label a frame, pass Integers(..., hop_seconds=...), which follows the audio"


def refuse_combination(name: str, target: Encoder | Target, augment: Sequence[Augmentation]) -> None:
    """What is wrong with any corpus."""
    for item in augment:
        if isinstance(item, Mixup) and np.dtype(getattr(target, "dtype", "int32")).kind != "f":
            raise ValueError(
                f'Mixup cannot blend the integers of "{name}" ({type(target).__name__}). '
                "Pass a target of floats in its place, such as MultiHot.from_corpus(corpus, field=...)."
            )
        if item.corrupts and item.changes_length and getattr(target, "timed", False):
            raise ValueError(
                f'{item} changes the length in a way that "{name}" ({type(target).__name__}) cannot follow. '
                "Use speeds, Speed, TimeStretch or a crop for that."
            )


def refuse_misfits(
    target: Encoder | Target, lookup: Lookup, setup: Setup, speeds: Sequence[float], augment: Sequence[Augmentation]
) -> None:
    """A sequence that is not timed stands for its whole utterance, so that has to come whole, and once."""
    if lookup.longest is None or not (rows := np.flatnonzero(setup.keep & (lookup.longest > 1))).size:
        return
    index, kind = setup.index, type(target).__name__
    sizes, rates = (index[name][rows].astype(np.int64) for name in ("num_samples", "sample_rate"))
    seconds = sizes / rates
    ends = np.array([seconds.argmin(), seconds.argmax()])
    if shifts := [item for item in augment if isinstance(item, TimeShift) and item.probability and item.max_seconds]:
        raise ValueError(
            f"{shifts[0]} pushes audio out of the row, but {kind} would give the labels of all of it. "
            f"Leave out the shift; {_ADVICE}."
        )
    for number, crop in enumerate(augment):
        if not isinstance(crop, Crop) or not crop.probability:
            continue
        lengths = Lengths(speeds, Steps(augment[:number]), setup.sample_rate).possible(sizes[ends], rates[ends])
        wanted = crop.num_samples(setup.sample_rate)
        if lengths.max() > wanted:
            cause = f"can last {lengths.max() / setup.sample_rate:g} s, of which {crop} keeps a part"
            raise ValueError(
                f"{index.problem(rows[ends[1]], cause)} {kind} would give the labels of all of it. "
                f"Leave out the crop, or the longer utterances with max_seconds; {_ADVICE}."
            )
        if crop.short == "repeat" and lengths.min() < wanted:
            raise ValueError(
                f"{index.problem(rows[ends[0]], f'would be played in a loop by {crop}')} {kind} would give its labels "
                f'once. Pass short="pad"; {_ADVICE}.'
            )
    if isinstance(target, Integers):
        changes_rate = set(speeds) != {1} or any(item.changes_length and not isinstance(item, Crop) for item in augment)
        _refuse_alignment(target, setup, rows, lookup.longest[rows], seconds if changes_rate else None)


def _refuse_alignment(
    target: Integers, setup: Setup, rows: np.ndarray, counts: np.ndarray, seconds: np.ndarray | None
) -> None:
    """Beside a change of speed, for which `seconds` are given, or on windows."""
    index, field = setup.index, target.field
    if seconds is not None and counts.max() >= 25:
        for hop in USUAL_HOPS:
            if np.abs(counts - seconds / hop).max() <= 3:
                raise ValueError(
                    f'"{field}" has a label for each {hop:g} s of every utterance, so it would not fit audio at '
                    f'another speed. Pass Integers({target.num_labels}, field="{field}", hop_seconds={hop:g}).'
                )
    later = rows[(index["window_start"][rows] > 0) & (rows > 0)][:8]
    if later.size and index.field(field, later) == index.field(field, later - 1):
        problem = index.problem(later[0], f'is a window, but has the "{field}" of its whole utterance')
        raise CorpusError(f"{problem} Give each window its own with with_fields(); {_ADVICE}.")
