"""A list of augmentations, checked and sorted by where each is done."""

from collections import Counter
from collections.abc import Iterable, Sequence, Set
from typing import Any

from .base import Augmentation, Step
from .crop import Crop
from .gain import Gain
from .mixup import Mixup
from .pitch_shift import PitchShift
from .python import PythonAugmentation
from .spec_augment import SpecAugment
from .speed import Speed
from .time_shift import TimeShift
from .time_stretch import TimeStretch


def augmentations(name: str, augment: Any) -> tuple[Augmentation, ...]:
    """Checks the argument, and wraps its plain functions."""
    if isinstance(augment, str | Set) or not isinstance(augment, Iterable):
        raise ValueError(f"{name} must be a list such as [Gain(-6, 6), SpecAugment()], but is {augment!r}.")
    items = tuple(augment)
    for item in items:
        if isinstance(item, type) or not callable(item):
            raise ValueError(
                f"Each of {name} must be an augmentation such as Gain(-6, 6), or a function "
                f"f(waveform, sample_rate, rng), but one is {item!r}."
            )
    if sum(isinstance(item, Mixup) for item in items) > 1:
        raise ValueError(f"{name} can hold only one Mixup.")
    return tuple(item if isinstance(item, Augmentation) else PythonAugmentation(item) for item in items)


def _take_leading(steps: list[Step], kind: type) -> Step | None:
    """Removes the first step if it is of this kind. A gain is the same before and after it, so it does not count."""
    first = next((step for step in steps if not isinstance(step.augmentation, Gain)), None)
    if first is None or not isinstance(first.augmentation, kind):
        return None
    steps.remove(first)
    return first


class Steps:
    """`all` in the order of the list, and the same in parts.

    Attributes:
        speed, crop: A leading Speed and crop, which change what is read; or None.
        later: The others that work on the waveform.
        masking: Those that work on the features.
        resizing: The crop and the later ones that change the length.
        shifting: Those that can bring sound to any place of the row.
        splicing: Those that choose splices from the signal.
        mixup: Or None.
        python_names: Of those that run Python.
    """

    def __init__(self, augment: Sequence[Augmentation]) -> None:
        self.all, seen = list[Step](), Counter[str]()
        for item in augment:
            self.all.append(Step(item, seen[item.type_name]))
            seen[item.type_name] += 1
        self.masking = [step for step in self.all if isinstance(step.augmentation, SpecAugment)]
        self.later = [step for step in self.all if step not in self.masking]
        self.speed, self.crop = _take_leading(self.later, Speed), _take_leading(self.later, Crop)
        self.resizing = [step for step in (self.crop, *self.later) if step and step.augmentation.changes_length]
        self.shifting = [step for step in self.later if isinstance(step.augmentation, TimeShift | Mixup)]
        self.splicing = [step for step in self.later if isinstance(step.augmentation, TimeStretch | PitchShift)]
        self.mixup = next((step for step in self.later if isinstance(step.augmentation, Mixup)), None)
        self.python_names = [item.name for item, _ in self.all if item.uses_python]

    def exact_length(self, sample_rate: int) -> int | None:
        """The samples of every row, if a crop has the last word on them."""
        last = self.resizing[-1].augmentation if self.resizing else None
        is_exact = isinstance(last, Crop) and last.short != "keep" and last.probability == 1
        return int(last.num_samples(sample_rate)) if last and is_exact else None
