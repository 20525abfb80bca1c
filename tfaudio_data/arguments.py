"""Checks of arguments. Each returns the value, or raises a ValueError that quotes it. Settings are made of them."""

import dataclasses
import math
from collections.abc import Callable, Collection
from numbers import Integral, Real
from typing import Any


def integer(name: str, value: Any, low: int, high: int = 2**62) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        bounds = f"of at least {low}" if high == 2**62 else f"from {low} to {high}"
        raise ValueError(f"{name} must be an integer {bounds}, but is {value!r}.")
    return int(value)


def number(name: str, value: Any, low: float, high: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        bounds = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a number {bounds}, but is {value!r}.")
    return float(value)


def choice(name: str, value: Any, choices: Collection[Any]) -> Any:
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, but is {value!r}.")
    return value


def flag(name: str, value: Any) -> bool:
    return bool(choice(name, value, (False, True)))


def setting(default: Any, check: Callable[..., Any], *bounds: Any, in_state: bool) -> Any:
    """A field of `Checked`. Unless it is None by default and given so, it is `check(name, value, *bounds)`.

    `in_state` says whether it decides the data, so that a resumed run has to keep it.
    """
    return dataclasses.field(default=default, metadata={"check": (check, *bounds), "in_state": in_state})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Checked:
    """A group of settings, each of whose fields is a `setting`."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            (check, *bounds), value = field.metadata["check"], getattr(self, field.name)
            if not (value is None and field.default is None):
                object.__setattr__(self, field.name, check(field.name, value, *bounds))


class Named:
    """`type_name` stands for the class in keys and resume states. Ours state it, so that they can be renamed."""

    type_name: str

    def __init_subclass__(cls) -> None:
        cls.type_name = vars(cls).get("type_name", cls.__name__)
