"""Compute the mean and standard deviation of a front end's features over a corpus, for global normalisation."""

import argparse
import os
from pathlib import Path

from ..corpus.opening import open_corpus
from ..frontends.names import NAMES
from ..frontends.statistics import Statistics
from .common import graph_errors
from .front_end_options import add_front_end_arguments, chosen_front_end
from .source import add_source_arguments, source_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser, "PATH", "of the features (default: 16000), and of a corpus that stores no rate")
    parser.add_argument("-o", "--out", required=True, metavar="FILE", help="the JSON file to write")
    names = ", ".join(NAMES)
    parser.add_argument("--features", default="logmel", metavar="NAME", help=f"{names}, or a .json definition")
    add_front_end_arguments(parser)
    parser.add_argument("--speeds", nargs="+", type=float, default=[1.0], help="default: 1.0")
    parser.add_argument("--channel", type=int, help="default: the mean of the channels")
    parser.add_argument("--skip", action="store_true", help="leave out bad utterances instead of stopping")


def run(args: argparse.Namespace) -> None:
    if Path(args.out).is_dir():
        raise ValueError(f"{args.out} is a folder. Name the file to write, such as {args.out}/stats.json.")
    corpus = open_corpus(args.paths, **source_options(args))
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    from ..pipeline.pipeline import Pipeline

    front_end = chosen_front_end(args.features, args, normalize=None)
    pipeline = Pipeline(
        corpus,
        sample_rate=front_end.sample_rate,
        features=front_end,
        speeds=args.speeds,
        channel=args.channel,
        shuffle=False,
        rank=0,
        num_ranks=1,
        on_error="skip" if args.skip else "raise",
    )
    with graph_errors():
        statistics = Statistics.from_pipeline(pipeline)
    statistics.save(args.out)
    print(
        f"Wrote {args.out}: {statistics.num_frames} frames of {front_end.num_bins} bins, with means from "
        f"{statistics.mean.min():.3g} to {statistics.mean.max():.3g} and standard deviations from "
        f"{statistics.std.min():.3g} to {statistics.std.max():.3g}."
    )
