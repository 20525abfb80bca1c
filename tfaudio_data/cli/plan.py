"""Print and plot what the steps of a run will hold on all of its ranks, without reading audio."""

import argparse
import os
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import arguments
from ..corpus.corpus import Corpus
from ..corpus.opening import open_corpus
from ..order.settings import DEFAULT_BATCH_SECONDS
from ..plan.workload import Workload
from .buckets import new_figure
from .common import add_batch_arguments, print_table
from .front_end_options import add_front_end_arguments, chosen_front_end
from .source import add_source_arguments, source_options

if TYPE_CHECKING:
    from ..pipeline.pipeline import Pipeline

_NUMBERS = {
    int: "num_ranks sub_epochs seed shuffle_shards rows_multiple_of label_buckets max_input_length max_label_length",
    float: "min_seconds quadratic_seconds min_inputs_per_label",
}
_OTHERS = "sample_rate speeds batch_seconds num_buckets max_seconds boundaries sync_buckets fixed_shapes"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser, "PATH", "the pipeline's, and that of formats that store none; default: 16000")
    add_batch_arguments(parser)
    parser.add_argument("--epoch", type=int, default=0, help="default: 0")
    parser.add_argument("--plot", nargs="?", const="plan.png", metavar="FILE", help="draw the steps (plan.png)")
    parser.add_argument("--features", metavar="NAME", help="a front end, for the units of the limits and its padding")
    add_front_end_arguments(parser)
    parser.add_argument("--subwords", metavar="MODEL", help="count labels in its pieces, and not in characters")
    group = parser.add_argument_group("further arguments of a Pipeline")
    group.add_argument("--batch-size", nargs="+", type=int, metavar="ROWS")
    group.add_argument("--boundaries", nargs="+", type=float, metavar="SECONDS")
    group.add_argument("--sync-buckets", action="store_true")
    group.add_argument("--fixed-shapes", action="store_true")
    for kind, names in _NUMBERS.items():
        for name in names.split():
            group.add_argument(f"--{name.replace('_', '-')}", type=kind, metavar="N")
    parser.set_defaults(sample_rate=16000, num_ranks=1, batch_seconds=DEFAULT_BATCH_SECONDS)


def _pipeline(corpus: Corpus, args: argparse.Namespace) -> "Pipeline":
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    from ..pipeline.pipeline import Pipeline
    from ..targets.characters import Characters
    from ..targets.subwords import Subwords

    names = " ".join([*_NUMBERS.values(), _OTHERS]).split()
    options: dict[str, Any] = {name: getattr(args, name) for name in names if getattr(args, name) is not None}
    if sizes := args.batch_size:
        options["batch_size"] = sizes if len(sizes) > 1 else sizes[0]
    if args.features:
        options["features"] = chosen_front_end(args.features, args)
    if args.subwords or options.keys() & {"label_buckets", "max_label_length", "min_inputs_per_label"}:
        options["labels"] = Subwords(args.subwords) if args.subwords else Characters.from_corpus(corpus)
    return Pipeline(corpus, rank=0, on_error="skip" if args.skip else "raise", **options)


def _print_buckets(work: Workload, boundaries: np.ndarray) -> None:
    rows = [["up to", "batches", "utterances", "most rows", "most seconds", "padding"]]
    for bucket, seconds in enumerate(boundaries):
        if (own := work.buckets == bucket).any():
            counts = (own.sum(), work.utterances[own].sum(), work.rows[own].max())
            padding = 1 - work.audio[own].sum() / work.padded[own].sum()
            rows.append([f"{seconds:.2f} s", *map(str, counts), f"{work.padded[own].max():.1f}", f"{padding:.1%}"])
    print_table(rows)


def _plot(path: str, work: Workload) -> None:
    figure, steps = new_figure(), np.arange(work.rows.shape[1])
    panels = {"seconds with padding": work.padded, "longest row, s": work.widths, "utterances": work.utterances}
    for axes, (name, values) in zip(figure.subplots(3, sharex=True), panels.items(), strict=True):
        axes.fill_between(steps, values.min(axis=0), values.max(axis=0), step="mid", alpha=0.4, label="all ranks")
        axes.plot(steps, values[0], ".", markersize=3, label="rank 0")
        axes.set(ylabel=name, ylim=(0, None))
    axes.set(xlabel="step")
    axes.legend()
    figure.savefig(path, dpi=100)
    print(f"\nWrote {path}")


def run(args: argparse.Namespace) -> None:
    arguments.integer("--epoch", args.epoch, 0)
    pipeline = _pipeline(open_corpus(args.paths, **source_options(args)), args)
    work = pipeline._schedule.workload(args.epoch)
    print(
        f"Epoch {args.epoch}: {pipeline.steps_per_epoch} steps on each of {pipeline.num_ranks} rank(s), with "
        f"{work.utterances.sum()} of {len(pipeline.corpus)} utterances, {work.audio.sum() / 3600:.2f} h\n"
    )
    _print_buckets(work, pipeline.boundaries)
    rank, step = np.unravel_index(work.padded.argmax(), work.padded.shape)
    print(
        f"\nPadding and filler: {1 - work.audio.sum() / work.padded.sum():.1%}\n"
        f"The largest batch: {work.rows[rank, step]} rows of {work.widths[rank, step]:.2f} s, "
        f"at step {step} of rank {rank}"
    )
    if pipeline.num_ranks > 1:
        print(
            f"Steps with one bucket on all ranks: {(work.buckets == work.buckets[0]).all(axis=0).sum()}\n"
            f"Waiting for the slowest rank: {work.waiting(args.quadratic_seconds):.1%} of the time"
        )
    if args.plot:
        _plot(args.plot, work)
