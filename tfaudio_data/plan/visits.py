"""A pass as visits to shards. A shard has one, or in a mixture as many as its most repeated utterance needs."""

from typing import NamedTuple

import numpy as np

from .kinds import ONCE, REPEAT_BITS


class Visits(NamedTuple):
    shards: np.ndarray
    copies: np.ndarray  # the visits to the shard that come before
    firsts: np.ndarray  # a visit's rows are `members[first : first + count]`
    counts: np.ndarray
    costs: np.ndarray
    sizes: np.ndarray  # expected utterances, in units of ONCE


def _single(sizes: np.ndarray, keep: np.ndarray, costs: np.ndarray | None) -> tuple[Visits, np.ndarray | None]:
    members = None if keep.all() else np.flatnonzero(keep)
    borders = np.append(0, np.cumsum(sizes))
    borders = borders if members is None else np.searchsorted(members, borders)
    shards = np.flatnonzero(np.diff(borders))
    firsts, counts, zeros = borders[shards], np.diff(borders)[shards], np.zeros_like(shards)
    totals = zeros if costs is None else np.add.reduceat(costs[keep], firsts, dtype=np.int64)
    return Visits(shards, zeros, firsts, counts, totals, counts * ONCE), members


def _by_copy(times: np.ndarray, values: np.ndarray, copies: int) -> np.ndarray:
    """For each copy the sum of the rows' `values`, each times its chance to come, rounded up."""
    whole, chances = times >> REPEAT_BITS, times % ONCE
    certain = np.cumsum(np.bincount(whole, values, copies + 1)[::-1])[::-1][1:]
    return (certain + np.bincount(whole, (chances * values + ONCE - 1) >> REPEAT_BITS, copies + 1)[:-1]).astype(
        np.int64
    )


def plan_visits(
    sizes: np.ndarray, keep: np.ndarray, costs: np.ndarray | None, repeats: np.ndarray | None
) -> tuple[Visits, np.ndarray | None]:
    """The visits to shards of `sizes`, and their members; None if those are simply all rows.

    A visit lists only the rows that can come in it, so one rare utterance does not bring its whole shard along.
    """
    if repeats is None:
        return _single(sizes, keep, costs)
    visits, members, listed = [], [], 0
    for shard, (end, size) in enumerate(zip(np.cumsum(sizes).tolist(), sizes.tolist(), strict=True)):
        rows = end - size + np.flatnonzero(keep[end - size : end])
        if not len(rows):
            continue
        times = repeats[rows].astype(np.int64)
        most = -(-times // ONCE)
        levels = np.unique(most)
        lists = [rows[most >= level] for level in levels]
        copies, counts = np.arange(levels[-1]), np.array([len(each) for each in lists])
        level, firsts = np.searchsorted(levels, copies, "right"), listed + np.cumsum(counts) - counts
        values = (np.zeros_like(rows) if costs is None else costs[rows], np.full(len(rows), ONCE))
        totals = [_by_copy(times, each, len(copies)) for each in values]
        visits.append([np.full_like(copies, shard), copies, firsts[level], counts[level], *totals])
        members += lists
        listed += counts.sum()
    return Visits(*np.concatenate(visits, axis=1)), np.concatenate(members)
