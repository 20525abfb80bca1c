"""Checks of arguments. Each returns the value, or raises a ValueError that quotes it."""

import math
from collections.abc import Collection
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
