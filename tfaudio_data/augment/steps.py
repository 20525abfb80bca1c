"""A list of augmentations, checked and sorted by where each is done."""

from collections import Counter
from collections.abc import Iterable, Sequence, Set
from typing import Any

from .base import Augmentation, Step
from .crop import RandomCrop
from .gain import Gain
from .python import PythonAugmentation
from .spec_augment import SpecAugment
from .speed import Speed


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
    return tuple(item if isinstance(item, Augmentation) else PythonAugmentation(item) for item in items)


def _take_leading(steps: list[Step], kind: type) -> Step | None:
    """Removes the first step if it is of this kind. A gain is the same before and after it, so it does not count."""
    first = next((step for step in steps if not isinstance(step.augmentation, Gain)), None)
    if first is None or not isinstance(first.augmentation, kind):
        return None
    steps.remove(first)
    return first


class Steps:
    """`all` in the order of the list, and the same in four parts.

    Attributes:
        speed, crop: A leading Speed and RandomCrop, which change what is read; or None.
        later: The others that work on the waveform.
        masking: Those that work on the features.
        resizing: The crop and the later ones that change the length.
        python_names: Of those that run Python.
    """

    def __init__(self, augment: Sequence[Augmentation]) -> None:
        self.all, seen = list[Step](), Counter[str]()
        for item in augment:
            self.all.append(Step(item, seen[item.type_name]))
            seen[item.type_name] += 1
        self.masking = [step for step in self.all if isinstance(step.augmentation, SpecAugment)]
        self.later = [step for step in self.all if step not in self.masking]
        self.speed, self.crop = _take_leading(self.later, Speed), _take_leading(self.later, RandomCrop)
        self.resizing = [step for step in (self.crop, *self.later) if step and step.augmentation.changes_length]
        self.python_names = [item.name for item in augment if isinstance(item, PythonAugmentation)]
