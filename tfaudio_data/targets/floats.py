"""Numbers for each utterance, such as a quality score or an embedding."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ..index.index import Index
from .encoder import LabelError
from .lists import Lists, field_names
from .target import Lookup, Rows, Setup, Target
from .values import distinct, present

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_EITHER = re.compile(r"[-+]?\d+,\d+")  # a number with a decimal comma, or two numbers
_SEPARATOR = re.compile(r"\s*[,;]\s*|\s+")


def _numbers(value: Any) -> np.ndarray | None:
    """Of rank 0 or 1, as float32. None unless all are finite."""
    if isinstance(value, str):
        text = value.strip().replace("\N{MINUS SIGN}", "-")
        is_list = text[:1] + text[-1:] in ("[]", "()")
        parts = _SEPARATOR.split(text[1:-1].strip() if is_list else text)
        if not all(map(_NUMBER.fullmatch, parts)):
            return None
        value = parts if is_list or len(parts) > 1 else parts[0]
    try:
        with np.errstate(over="ignore"):
            numbers = np.array(value, float).astype(np.float32)
    except (ValueError, TypeError, OverflowError):
        return None
    return numbers if numbers.ndim < 2 and numbers.size and np.isfinite(numbers).all() else None


def _is_either(value: Any) -> bool:
    return isinstance(value, str) and bool(_EITHER.fullmatch(value.strip()))


def _forms(setup: Setup, field: str) -> set[str]:
    """Which of "number" and "list" some of the field's values clearly are."""

    def in_rows(index: Index, rows: np.ndarray) -> set[str]:
        found = (_numbers(value) for value in present(index, field, rows) if not _is_either(value))
        return {"list" if numbers.ndim else "number" for numbers in found if numbers is not None}

    return set(distinct(setup.corpus, field, "forms of numbers", in_rows))


class Floats(Target):
    """float32 `[B]`, or `[B, n]` where the field holds lists. The numbers may be written as text.

    Args:
        field: Of several, the numbers stand side by side.
    """

    type_name = "Floats"

    def __init__(self, field: str | Sequence[str] = "text") -> None:
        self.field, self._fields = field, field_names(field)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"field": self.field if isinstance(self.field, str) else list(self._fields)}

    def bind(self, setup: Setup) -> Lookup:
        forms = {field: _forms(setup, field) for field in self._fields}

        def numbers_in(value: Any, field: str) -> np.ndarray:
            if value is None:
                raise LabelError(f'has no "{field}"')
            if _is_either(value) and len(forms[field]) != 1:
                raise LabelError(
                    f"has the {field} {value!r:.60}, which may be one number or two. Write a decimal point, or brackets"
                )
            if _is_either(value) and forms[field] == {"number"}:
                value = value.replace(",", ".")
            if (numbers := _numbers(value)) is None:
                raise LabelError(f"has the {field} {value!r:.60}, which is not a finite number or a list of them")
            return numbers.ravel()

        def bits(*values: Any) -> list[int]:
            return np.concatenate(list(map(numbers_in, values, self._fields))).view(np.int32).tolist()

        lists = Lists(setup, self._fields, bits, self.get_config())
        has_axis = not isinstance(self.field, str) or "list" in forms[self.field]
        return _FloatsLookup(lists, setup.keep, has_axis, " and ".join(self._fields))


class _FloatsLookup(Lookup):
    def __init__(self, lists: Lists, keep: np.ndarray, has_axis: bool, field: str) -> None:
        sizes, self._lists = lists.sizes, lists
        self._size = int(np.bincount(sizes[keep & (sizes > 0)], minlength=2)[1:].argmax()) + 1
        self._has_axis = has_axis and (self._size > 1 or sizes.max() == 1)
        odd = np.flatnonzero(keep & (sizes != self._size)).tolist()
        self.failures = {row: f"has {sizes[row]} number(s) in its {field}, but most have {self._size}" for row in odd}
        self.failures |= lists.failures

    def __call__(self, rows: Rows) -> tf.Tensor:
        values = tf.bitcast(self._lists.padded(rows, self._size, 0), tf.float32)
        return values if self._has_axis else values[:, 0]

    def digest(self) -> str:
        return self._lists.digest()
