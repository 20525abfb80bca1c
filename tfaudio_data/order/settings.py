"""The settings that a Schedule goes by. docs/pipeline.md explains each."""

from dataclasses import dataclass

from ..arguments import Checked, choice, flag, integer, number, setting
from ..plan.boundaries import MAX_BUCKETS, WARPS

MAX_PARTS = 1 << 20


@dataclass(frozen=True, kw_only=True)
class Selection(Checked):
    """Which utterances are used."""

    min_seconds: float | None = setting(None, number, 0, in_state=True)
    max_seconds: float | None = setting(None, number, 0, in_state=True)
    on_error: str = setting("raise", choice, ("raise", "skip"), in_state=False)  # a state has what it leaves out

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_seconds is not None and self.max_seconds is not None and self.min_seconds > self.max_seconds:
            raise ValueError(f"min_seconds={self.min_seconds:g} must not be above max_seconds={self.max_seconds:g}.")


@dataclass(frozen=True, kw_only=True)
class Batching(Checked):
    """How they are ordered, shared out and batched."""

    batch_seconds: float = setting(200, number, 1e-3, 1e6, in_state=True)
    batch_size: int | None = setting(None, integer, 1, in_state=True)
    shuffle: bool = setting(True, flag, in_state=True)
    shuffle_shards: int | None = setting(None, integer, 1, in_state=True)
    num_buckets: int = setting(30, integer, 1, MAX_BUCKETS, in_state=True)
    warp: str = setting("auto", choice, WARPS, in_state=True)
    fixed_shapes: bool = setting(False, flag, in_state=True)
    seed: int = setting(0, integer, -(2**63), 2**64 - 1, in_state=True)
    rank: int = setting(0, integer, 0, in_state=False)
    num_ranks: int = setting(1, integer, 1, MAX_PARTS, in_state=True)
    sub_epochs: int = setting(1, integer, 1, in_state=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        integer("rank", self.rank, 0, self.num_ranks - 1)
        integer("sub_epochs", self.sub_epochs, 1, MAX_PARTS // self.num_ranks)

    @property
    def parts(self) -> int:
        """Of a pass."""
        return self.num_ranks * self.sub_epochs
