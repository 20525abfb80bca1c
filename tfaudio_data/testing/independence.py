"""Assertions that random draws are not shared between epochs or ranks.

Two lists of draws count as dependent if they agree in more places than chance explains, given how often each
value occurs in them.
"""

import warnings
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import combinations, groupby

from scipy.stats import binom

from .sources import Row, Source, entry, listed, rows_of

FALSE_ALARM = 1e-5  # the most that one comparison of independent draws may fail


def _draws(rows: Sequence[Row], key: str) -> list[Hashable]:
    return [
        repr(value.tolist()) if value.dtype == object else value.tobytes()
        for value in (entry(row, key) for row in rows)
    ]


def _chance(first: Sequence[Hashable], second: Sequence[Hashable]) -> float:
    """That a draw of one list equals a draw of the other."""
    counts = Counter(second)
    return sum(counts[value] for value in first) / (len(first) * len(second))


def _assert_by_chance(first: Sequence[Hashable], second: Sequence[Hashable], failure: str) -> None:

    size = min(len(first), len(second))
    chance, equal = _chance(first[:size], second[:size]), sum(a == b for a, b in zip(first, second, strict=False))
    if binom.sf(equal - 1, size, chance) < FALSE_ALARM:
        raise AssertionError(f"{failure}: {equal} of {size} are equal, where chance explains {chance * size:.1f}.")
    if equal == size and chance < 1:
        warnings.warn(f"{failure}, but {size} utterances are too few to rule out chance.", stacklevel=3)


def _keys(draws: str | Sequence[str] | None, rows: Sequence[Row]) -> list[str]:
    """By default the speed, if there is more than one."""
    if draws is None:
        return ["speed"] if "speed" in rows[0] and len(set(_draws(rows, "speed"))) > 1 else []
    keys = [draws] if isinstance(draws, str) else list(draws)
    for key in keys:
        if len(set(_draws(rows, key))) == 1:
            raise AssertionError(f'All utterances have the same "{key}".')
    return keys


def _by_index(rows: Sequence[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: row["index"])


def assert_independent_across_epochs(
    pipeline: Source, draws: str | Sequence[str] | None = None, *, num_passes: int = 2, sub_epochs: int | None = None
) -> None:
    """Each pass has an order of its own, and draws anew for each utterance.

    Args:
        draws: The keys of the batch that hold a random draw for each row; by default "speed", if it varies.
            "inputs", which a random augmentation adds, must only differ for some utterance of equal speed.
    """
    passes = [rows_of(pipeline, number, sub_epochs) for number in range(max(2, num_passes))]
    is_augmented = any(item.is_random for item in getattr(pipeline, "augment", ()))
    keys = _keys(draws, passes[0]) + ["inputs"] * (draws is None and is_augmented)
    for (a, first), (b, second) in combinations(enumerate(passes), 2):
        if [row["index"] for row in first] == [row["index"] for row in second]:
            raise AssertionError(f"Passes {a} and {b} have their utterances in the same order.")
        # One rank has other utterances in each pass.
        common = {row["index"] for row in first} & {row["index"] for row in second}
        pair = [_by_index([row for row in rows if row["index"] in common]) for rows in (first, second)]
        for key in keys if common else ():
            before, after = (_draws(rows, key) for rows in pair)
            failure = f'Utterances have the same "{key}" in passes {a} and {b}'
            if key != "inputs":
                _assert_by_chance(before, after, failure)
                _assert_streams_differ(_draws(first, key), _draws(second, key), f"Passes {a} and {b}", key)
                continue
            # Another speed would hide it.
            comparable = [i for i, (x, y) in enumerate(zip(*pair, strict=False)) if x.get("speed") == y.get("speed")]
            if comparable and all(before[i] == after[i] for i in comparable):
                raise AssertionError(f"{failure}, so the augmentation repeats.")


def _assert_streams_differ(first: Sequence[Hashable], second: Sequence[Hashable], whose: str, key: str) -> None:
    """Bucketing sorts equal speeds into runs, so only a full match counts, and each run as one draw."""
    size = min(len(first), len(second))
    runs = len(list(groupby(first[:size])))
    if first[:size] == second[:size] and _chance(first, second) ** runs < FALSE_ALARM:
        raise AssertionError(f'{whose} draw the same sequence of "{key}".')


def assert_independent_across_ranks(
    pipelines: Sequence[Source],
    draws: str | Sequence[str] | None = None,
    *,
    num_passes: int = 2,
    sub_epochs: int | None = None,
) -> None:
    """The ranks share no utterance in a pass, and none repeats another's draws, of the same pass or of another.

    Args:
        pipelines: One for each rank.
        draws: The keys of the batch that hold a random draw for each row; by default "speed", if it varies.
    """
    if len(sources := listed(pipelines)) < 2:
        raise ValueError("pipelines must be a list with one for each of at least two ranks.")
    streams = [
        (rank, number, rows_of(source, number, sub_epochs))
        for rank, source in enumerate(sources)
        for number in range(max(1, num_passes))
    ]
    keys = _keys(draws, [row for _, _, rows in streams for row in rows])
    for (rank_a, a, first), (rank_b, b, second) in combinations(streams, 2):
        if rank_a == rank_b or not (first and second):
            continue
        whose = f"Rank {rank_a} in pass {a} and rank {rank_b} in pass {b}"
        if a == b and (shared := {row["index"] for row in first} & {row["index"] for row in second}):
            raise AssertionError(f"{whose} share {len(shared)} utterance(s), such as index {min(shared)}.")
        for key in keys:
            _assert_streams_differ(_draws(first, key), _draws(second, key), whose, key)
            if key != "inputs":
                ours, theirs = (_draws(_by_index(rows), key) for rows in (first, second))
                _assert_by_chance(ours, theirs, f'{whose} draw the same "{key}" for their utterances')
