"""Build an index beside a corpus that moves with it, so that no other machine has to scan it."""

import argparse
from collections import Counter

from ..cache.mirror import with_urls
from ..corpus.corpus import Corpus
from ..corpus.opening import report
from ..errors import CorpusError
from ..indexing import portable
from ..indexing.building import build_index, scan_all
from ..indexing.sources import found_sources
from .source import add_source_arguments, source_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser, "PATH", "for formats that store none")
    parser.add_argument("--reindex", action="store_true", help="scan again, whatever is cached")


def run(args: argparse.Namespace) -> None:
    folders: Counter[str] = Counter()
    options = source_options(args)
    if options.pop("events", None):
        raise ValueError("--events has no part in an index: the files of events are read when a corpus is opened.")
    with found_sources(args.paths, **options) as (sources, names):
        for source, index in zip(sources, scan_all(sources, args.reindex), strict=True):
            try:
                if index.unchecked:  # from an earlier index, which the new sums must not vouch for
                    (index,) = scan_all([source], rebuild=True)
                folders[with_urls(portable.write(source, index).parent)] += 1
            except OSError as error:
                raise CorpusError(
                    f"{with_urls(portable.path_of(source))}: the index cannot be written ({error.strerror}). "
                    "Run this where the corpus is writable. Without it, each machine keeps an index in its cache."
                ) from None
        corpus = report(Corpus(build_index(sources, False, names)), args.paths)
    print(f"{len(corpus)} utterances, {corpus.durations.sum() / 3600:.2f} h, {len(corpus.problems)} problems")
    for folder, count in folders.items():
        print(f"Wrote {count} file(s) to {folder}")
