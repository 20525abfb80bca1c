"""Decode all of a corpus, and list each bad utterance with its cause."""

import argparse
from contextlib import closing

import loky
import numpy as np

from .. import arguments
from ..audio.limits import AudioError
from ..corpus.downloads import fetched_ahead, has_remote_streams
from ..corpus.opening import open_unchecked
from ..corpus.utterances import Utterance
from ..errors import CorpusError, Problem, warn
from ..writing.workers import in_order, progress_bar
from .inspect import one_line
from .source import add_source_arguments, source_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser, "PATH", "for formats that store none")
    parser.add_argument("--threads", type=int, default=loky.cpu_count(), help="default: all cores")
    parser.add_argument("--quiet", action="store_true", help="show no progress")


def _problem(utterance: Utterance) -> Problem | None:
    try:
        if utterance.has_audio:
            utterance.samples()
        if (features := utterance.features()) is not None and np.isnan(features).any():
            raise AudioError("has stored features that are NaN")
    except AudioError as error:
        return Problem(utterance.id, utterance.place, str(error))
    return None


def run(args: argparse.Namespace) -> None:
    threads = arguments.integer("--threads", args.threads, 1, 4096)
    corpus = open_unchecked(args.paths, **source_options(args))
    num_bad, total = len(corpus.problems), len(corpus) + len(corpus.problems)
    if not total:
        raise CorpusError(f"{args.paths[0]}: the corpus is empty: it lists nothing.")
    for note in corpus._index.notes:
        warn(one_line(note))
    for problem in corpus.problems:
        print(one_line(problem))
    utterances = fetched_ahead(corpus) if has_remote_streams(corpus._index) else corpus
    with (
        progress_bar("Verifying", len(corpus), not args.quiet) as progress,
        closing(in_order(_problem, utterances, threads)) as results,
    ):
        for found in results:
            progress.update()
            if found:
                num_bad += 1
                progress.write(one_line(found))
    if num_bad:
        raise CorpusError(f'{num_bad} of {total} utterances are bad. Repair them, or train with on_error="skip".')
    print(f"All {total} utterances are good: {corpus.durations.sum() / 3600:.2f} h.")
