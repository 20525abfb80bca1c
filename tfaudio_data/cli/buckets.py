"""Compare the warps of the bucket boundaries on a corpus or on a text file with a duration on each line."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from .. import arguments
from ..corpus.opening import open_corpus
from ..errors import REMEDY, CorpusError
from ..formats.durations import is_duration_list, read_durations
from ..plan.boundaries import MAX_BUCKETS, WARPS
from ..plan.comparison import RATE, Outcome, perturbed_lengths, simulate
from ..plan.lengths import MAX_SPEED, MIN_SPEED
from .common import add_batch_arguments, print_table
from .source import add_source_arguments, source_options

LEGEND = """
padding:      share of a batch that is padding, up to its longest row
to boundary:  the same up to its bucket's boundary, as with fixed_shapes
change:       share of the pairs in a batch that are apart in the next epoch"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser, "PATH", "for formats that store none")
    add_batch_arguments(parser)
    parser.add_argument(
        "--plot", nargs="?", const="buckets.png", metavar="FILE", help="draw the lengths and boundaries (buckets.png)"
    )


def _durations(args: argparse.Namespace) -> np.ndarray:
    if all(is_duration_list(Path(path)) for path in args.paths):
        return np.concatenate([read_durations(Path(path)) for path in args.paths])
    corpus = open_corpus(args.paths, **source_options(args))
    if corpus.problems and not args.skip:
        raise CorpusError(f"{corpus.problems[0]} {REMEDY}")
    return corpus.durations


def new_figure() -> Any:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise ValueError("--plot needs matplotlib, which the extra [plot] installs.") from None
    return Figure(figsize=(9, 5), layout="constrained")


def _plot(path: str, seconds: np.ndarray, outcomes: dict[str, Outcome]) -> None:
    figure = new_figure()
    histogram, marks = figure.subplots(2, sharex=True, height_ratios=(3, 2))
    histogram.hist(seconds.ravel(), 150, weights=np.full(seconds.size, 1 / len(seconds)), color="lightsteelblue")
    histogram.vlines(
        outcomes["auto"].boundaries, *histogram.get_ylim(), "C0", linewidth=0.7, label='boundaries of "auto"'
    )
    histogram.set(ylabel="utterances", xlim=(0, seconds.max() * 1.03))
    histogram.legend()
    marks.eventplot([outcome.boundaries for outcome in outcomes.values()], linelengths=0.7, linewidths=1)
    names = [f"{warp} ({outcome.boundary_padding:.1%})" for warp, outcome in outcomes.items()]
    marks.set_yticks(range(len(names)), names)
    marks.set(xlabel="seconds after speed perturbation", ylabel="padding to the boundary")
    marks.invert_yaxis()
    figure.savefig(path, dpi=100)
    print(f"\nWrote {path}")


def run(args: argparse.Namespace) -> None:
    speeds = [arguments.number("each of --speeds", speed, MIN_SPEED, MAX_SPEED) for speed in args.speeds]
    arguments.integer("--num-buckets", args.num_buckets, 1, MAX_BUCKETS)
    arguments.number("--batch-seconds", args.batch_seconds, 1e-3, 1e6)
    durations = _durations(args)
    if args.max_seconds is not None:
        kept = durations[durations <= args.max_seconds]
        print(f"--max-seconds removed {len(durations) - len(kept)} of {len(durations)} utterances.")
        if not len(durations := kept):
            raise ValueError("No utterance is left. Raise --max-seconds.")
    print(
        f"{len(durations)} utterances, {durations.sum() / 3600:.2f} h, "
        f"{durations.min():.2f} to {durations.max():.2f} s; "
        f"speeds {', '.join(map(str, speeds))}; batches of {args.batch_seconds:g} s\n"
    )
    outcomes = {warp: simulate(durations, speeds, warp, args.num_buckets, args.batch_seconds) for warp in WARPS}
    rows = [["warp", "padding", "to boundary", "buckets used", "batches", "set-up", "change"]]
    for warp, outcome in outcomes.items():
        paddings = [f"{outcome.padding:.1%}", f"{outcome.boundary_padding:.1%}"]
        counts = [str(len(outcome.boundaries)), str(outcome.steps)]
        rows.append([warp, *paddings, *counts, f"{outcome.setup_seconds * 1e3:.0f} ms", f"{outcome.change:.1%}"])
    print_table(rows)
    print(LEGEND)
    if args.plot:
        _plot(args.plot, perturbed_lengths(durations, speeds) / RATE, outcomes)
