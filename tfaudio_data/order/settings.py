"""The settings that a Schedule goes by. docs/pipeline.md explains each."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from ..arguments import Checked, choice, flag, integer, number, setting
from ..plan.boundaries import MAX_BUCKETS, WARPS

MAX_PARTS = 1 << 20
MAX_LABEL_BUCKETS = 32


class _Default(int):
    """A default that can be told from the same number when that is passed."""


DEFAULT_BATCH_SECONDS = _Default(200)


def _listed(name: str, values: Any, example: str) -> list[Any]:
    listed = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else []
    if not 0 < len(listed) <= MAX_BUCKETS:
        raise ValueError(f"{name} must be {example} with 1 to {MAX_BUCKETS} entries, but is {values!r:.200}.")
    return listed


def _boundaries(name: str, values: Any) -> tuple[float, ...]:
    seconds = tuple(number(f"each of {name}", each, 1e-6, 1e6) for each in _listed(name, values, "a list of seconds"))
    if any(low >= high for low, high in pairwise(seconds)):
        raise ValueError(f"{name} must rise from each to the next, but is {values!r:.200}.")
    return seconds


def _batch_size(name: str, value: Any) -> int | tuple[int, ...]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        return integer(name, value, 1)
    return tuple(integer(f"each of {name}", each, 1) for each in _listed(name, value, "an integer or a list"))


def _ids(name: str, ids: Any) -> frozenset[str]:
    listed = list(ids) if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
    if odd := [each for each in listed if not isinstance(each, str)]:
        raise ValueError(f"{name} must be a list of ids, as in corpus.ids, but has {odd[0]!r}.")
    return frozenset(map(str, listed))


def implied_settings(batch_seconds: Any, batch_size: Any) -> dict[str, bool]:
    """Those of `Batching` that follow from how these arguments were given."""
    default = isinstance(batch_seconds, _Default)
    return {"default_budget": default, "sizes_alone": default and isinstance(batch_size, Iterable)}


@dataclass(frozen=True, kw_only=True)
class Selection(Checked):
    """Which utterances are used."""

    min_seconds: float | None = setting(None, number, 0, in_state=True)
    max_seconds: float | None = setting(None, number, 0, in_state=True)
    max_input_length: int | None = setting(None, integer, 1, in_state=True)
    max_label_length: int | None = setting(None, integer, 0, in_state=True)
    min_inputs_per_label: float | None = setting(None, number, 0, 1e9, in_state=True)
    exclude: frozenset[str] | None = setting(None, _ids, in_state=False)  # it moves nothing
    on_error: str = setting("raise", choice, ("raise", "skip"), in_state=False)  # a state has what it leaves out

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_seconds is not None and self.max_seconds is not None and self.min_seconds > self.max_seconds:
            raise ValueError(f"min_seconds={self.min_seconds:g} must not be above max_seconds={self.max_seconds:g}.")


@dataclass(frozen=True, kw_only=True)
class Batching(Checked):
    """How they are ordered, shared out and batched.

    Attributes:
        default_budget: Whether `batch_seconds` was left out.
        sizes_alone: Whether a size for each bucket stands in its place.
        as_stored: Whether the budget and a mixture's shares ignore a front end's padding and crops, as they do in a run
            that was begun with states of format 1.
    """

    batch_seconds: float = setting(200, number, 1e-3, 1e6, in_state=True)
    batch_size: int | tuple[int, ...] | None = setting(None, _batch_size, in_state=True)
    quadratic_seconds: float | None = setting(None, number, 1e-3, 1e9, in_state=True)
    rows_multiple_of: int = setting(1, integer, 1, 1 << 16, in_state=True)
    shuffle: bool = setting(True, flag, in_state=True)
    shuffle_shards: int | None = setting(None, integer, 1, in_state=True)
    num_buckets: int = setting(30, integer, 1, MAX_BUCKETS, in_state=True)
    warp: str = setting("auto", choice, WARPS, in_state=True)
    boundaries: tuple[float, ...] | None = setting(None, _boundaries, in_state=True)
    label_buckets: int = setting(1, integer, 1, MAX_LABEL_BUCKETS, in_state=True)
    sync_buckets: bool = setting(False, flag, in_state=True)
    fixed_shapes: bool = setting(False, flag, in_state=True)
    seed: int = setting(0, integer, -(2**63), 2**64 - 1, in_state=True)
    rank: int = setting(0, integer, 0, in_state=False)
    num_ranks: int = setting(1, integer, 1, MAX_PARTS, in_state=True)
    sub_epochs: int = setting(1, integer, 1, in_state=True)
    default_budget: bool = setting(False, flag, in_state=False)
    sizes_alone: bool = setting(False, flag, in_state=True)
    as_stored: bool = setting(False, flag, in_state=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        integer("rank", self.rank, 0, self.num_ranks - 1)
        integer("sub_epochs", self.sub_epochs, 1, MAX_PARTS // self.num_ranks)

    @property
    def lanes(self) -> int:
        """The ranks that share a part."""
        return self.num_ranks if self.sync_buckets else 1

    @property
    def parts(self) -> int:
        """Of a pass."""
        return self.num_ranks // self.lanes * self.sub_epochs
