"""Assertions on the batches of an epoch."""

import inspect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import tensorflow as tf

from ..corpus.corpus import Corpus
from ..errors import listing
from ..pipeline.pipeline import Pipeline
from .sources import Source, assert_same, batches_of, entry, is_stream, listed, rows_of


def assert_each_utterance_once(
    pipelines: Source | Sequence[Source],
    expected: Corpus | int | Iterable[int] | None = None,
    *,
    epoch: int = 0,
    sub_epochs: int | None = None,
) -> None:
    """The pass that `epoch` is in has each expected `index` once. Rows of weight 0 do not count.

    Args:
        pipelines: One, or a list with one for each rank.
        expected: A corpus, its length, or the indices. By default all of the Pipeline's corpus.
        sub_epochs: The epochs in a pass; by default the Pipeline's own, or else 1.
    """
    sources = listed(pipelines)
    expected = getattr(sources[0], "corpus", None) if expected is None else expected
    if expected is None:
        raise ValueError("A dataset does not know its corpus. Pass the corpus, or its length, as expected.")
    size = len(expected) if isinstance(expected, Corpus) else expected
    wanted = set(size) if isinstance(size, Iterable) else set(range(size))
    number = epoch // (sub_epochs or getattr(sources[0], "sub_epochs", 1))
    seen = Counter(int(row["index"]) for source in sources for row in rows_of(source, number, sub_epochs))
    ids = dict(enumerate(expected.ids)) if isinstance(expected, Corpus) else {}
    faults = {
        "missing": wanted - seen.keys(),
        "repeated": {index for index, count in seen.items() if count > 1},
        "not expected": seen.keys() - wanted,
    }
    lines = [
        f"{len(indices)} of {len(wanted)} utterances are {fault}:"
        + listing([f"index {index} {ids.get(index, '')}".strip() for index in sorted(indices)], 5)
        for fault, indices in faults.items()
        if indices
    ]
    if lines:
        raise AssertionError("\n".join(lines))


@contextmanager
def _without_global_seed() -> Iterator[None]:
    """A global seed, such as the one that `tf.test.TestCase` sets, would hide ops that have none of their own."""
    seed = tf.compat.v1.random.get_seed(0)[0] if tf.compat.v1.random.get_seed(None)[0] is not None else None
    tf.random.set_seed(None)
    try:
        yield
    finally:
        tf.random.set_seed(seed)


def assert_deterministic(build: Any, *args: Any, epoch: int = 0) -> None:
    """Two runs give the same bits.

    Args:
        build: A function that is called with `args` for each run, and returns a Pipeline, a dataset or tensors.
            If it has a parameter `threads`, that is 1 and then 4. A Pipeline or a dataset itself is read twice.
    """
    results = []
    for threads in (1, 4):
        with _without_global_seed():
            made = build
            if not is_stream(build):
                made = build(
                    *args, **({"threads": threads} if "threads" in inspect.signature(build).parameters else {})
                )
            results.append(batches_of(made, epoch) if is_stream(made) else made)
    assert_same(results[0], results[1], "Two runs differ")


def assert_within_batch_budget(
    pipeline: Source,
    batch_seconds: float | None = None,
    *,
    batch_size: int | None = None,
    sample_rate: int | None = None,
    features: Any = None,
    epoch: int = 0,
) -> None:
    """No batch of several rows has more padded seconds in `inputs` than `batch_seconds`, or more rows than allowed.

    The settings are by default the Pipeline's own, and for a dataset waveforms at 16 kHz.

    Args:
        features: The front end that made `inputs`, or their frame shift in seconds.
    """
    batch_seconds = getattr(pipeline, "batch_seconds", None) if batch_seconds is None else batch_seconds
    batch_size = getattr(pipeline, "batch_size", None) if batch_size is None else batch_size
    features = getattr(pipeline, "features", None) if features is None else features
    if batch_seconds is None and batch_size is None:
        raise ValueError("A dataset does not know its budget. Pass batch_seconds or batch_size.")
    if features == "stored":
        features = next(iter(getattr(pipeline, "corpus"))).frame_shift  # noqa: B009
    rate = sample_rate or getattr(features, "sample_rate", None) or getattr(pipeline, "sample_rate", 16000)
    for step, batch in enumerate(batches_of(pipeline, epoch)):
        rows, width, *bins = entry(batch, "inputs").shape
        if batch_size is not None and rows > batch_size:
            raise AssertionError(f"Batch {step} has {rows} rows, but batch_size is {batch_size}.")
        if batch_seconds is None or rows == 1:
            continue
        allowed = int(batch_seconds * rate + 1e-6) // rows
        if bins and features is None and not (isinstance(pipeline, Pipeline) or sample_rate):
            raise ValueError(
                "The inputs have a third axis. Pass their front end or their frame shift as features, "
                "or for channels their sample_rate."
            )
        if features is not None:
            allowed = int(
                allowed / rate / features + 1.5 if isinstance(features, float) else features.num_frames(allowed)
            )
        if width > allowed:
            raise AssertionError(
                f"Batch {step} has {rows} rows of {width} {'samples' if features is None else 'frames'}, "
                f"but batch_seconds={batch_seconds:g} allows so many rows only {allowed}."
            )
