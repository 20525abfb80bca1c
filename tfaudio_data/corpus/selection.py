"""Which utterances of a corpus a pipeline uses."""

from collections.abc import Mapping

import numpy as np

from ..audio.codecs import Codec
from ..audio.record import NO_AUDIO
from ..errors import REMEDY, CorpusError, Problem, listing, warn
from ..index.index import Index


def refuse_or_report(problems: list[Problem], on_error: str, remedy: str = REMEDY) -> None:
    if problems and on_error == "raise":
        more = f"\nSo it is with {len(problems) - 1} more:{listing(problems[1:])}" if problems[1:] else ""
        raise CorpusError(f"{problems[0]} {remedy}{more}")
    if problems:
        warn(f"Skipping {len(problems)} utterance(s); see pipeline.skipped:{listing(problems)}")


def within(index: Index, min_seconds: float | None, max_seconds: float | None) -> np.ndarray:
    """A mask of the utterances whose stored duration is in the range. Says what that leaves out."""
    keep = np.ones(len(index), bool)
    if min_seconds is None and max_seconds is None:
        return keep
    durations = index["num_samples"] / index["sample_rate"]
    for name, limit, beyond in (("min_seconds", min_seconds, np.less), ("max_seconds", max_seconds, np.greater)):
        if limit is not None and (out := beyond(durations, limit)).any():
            seconds = durations[out].sum()
            warn(
                f"{name}={limit:g} removed {out.sum()} of {len(index)} utterances "
                f"({seconds:.1f} s, {seconds / durations.sum():.1%} of the audio)."
            )
            keep &= ~out
    if not keep.any():
        raise CorpusError(
            f"min_seconds={min_seconds} and max_seconds={max_seconds} leave no utterance, as these last from "
            f"{durations.min():.2f} to {durations.max():.2f} s. Widen the range."
        )
    return keep


def without_audio(index: Index) -> dict[int, Problem]:
    return {row: index.problem(row, NO_AUDIO) for row in np.flatnonzero(index["codec"] == Codec.NONE).tolist()}


def leave_out(keep: np.ndarray, failures: Mapping[int, Problem], on_error: str, remedy: str) -> list[Problem]:
    """Refuses the failures in `keep`, or takes them out of it and gives them."""
    rows = [row for row in failures if keep[row]]
    problems = [failures[row] for row in rows]
    refuse_or_report(problems, on_error, f'{remedy}, or pass on_error="skip".')
    keep[rows] = False
    if not keep.any():
        raise CorpusError(f"{problems[-1]} So it is with all utterances, and none is left. {remedy}.")
    return problems


def check_channel(index: Index, keep: np.ndarray, channel: int | None) -> None:
    if channel is not None and (lacking := keep & (index["channel"] < 0) & (index["channels"] <= channel)).any():
        row = int(lacking.argmax())
        problem = index.problem(row, f"has {index['channels'][row]} channel(s), counted from 0, but channel={channel}")
        raise CorpusError(f"{problem} Pass a lower channel, or None for the mean.")
