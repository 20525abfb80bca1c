"""Show where the pipeline's time goes on a corpus, and what would help most."""

import argparse
import os

from .. import arguments
from ..corpus.opening import open_corpus
from ..frontends.names import NAMES
from .common import add_batch_arguments, graph_errors, print_table
from .source import add_source_arguments, source_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser, "PATH", "the pipeline's, and that of formats that store none; default: 16000")
    parser.set_defaults(sample_rate=16000)
    add_batch_arguments(parser)
    parser.add_argument("--features", choices=(*NAMES, "none"), default="logmel", help="default: logmel")
    parser.add_argument("--threads", type=int, help="default: all cores")
    parser.add_argument("--cache", choices=("decoded",), help="use the decoded cache; run twice to see it filled")
    parser.add_argument("--seconds", type=float, default=10, help="stop after this time, or one epoch (default: 10)")


def run(args: argparse.Namespace) -> None:
    arguments.number("--seconds", args.seconds, 0)
    corpus = open_corpus(args.paths, **source_options(args))
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    from ..pipeline.pipeline import Pipeline
    from ..pipeline.profiling import advice, measure

    options = ("sample_rate", "speeds", "batch_seconds", "num_buckets", "max_seconds", "threads", "cache")
    pipeline = Pipeline(
        corpus,
        features=None if args.features == "none" else args.features,
        rank=0,
        num_ranks=1,
        on_error="skip" if args.skip else "raise",
        **{name: getattr(args, name) for name in options},
    )
    with graph_errors():
        profile = measure(pipeline, args.seconds)

    total = sum(profile.stage_seconds.values())
    print(
        f"{profile.utterances} of {len(corpus)} utterances, "
        f"{profile.audio_seconds / 3600:.2f} h, {pipeline.threads} threads\n"
    )
    rows = [["stage", "thread seconds", "share"]]
    print_table(
        rows + [[stage, f"{seconds:.3f}", f"{seconds / total:.1%}"] for stage, seconds in profile.stage_seconds.items()]
    )
    print(
        f"\nThroughput: {profile.audio_seconds / profile.wall_seconds:.0f} s of audio per second, "
        f"{profile.utterances / profile.wall_seconds:.0f} utterances per second, "
        f"{profile.cpu_seconds / profile.wall_seconds:.2f} cores busy, {profile.padding:.1%} of the batches is padding."
    )
    print(f"What would help most: {advice(profile, pipeline, cached=bool(args.cache))}")
