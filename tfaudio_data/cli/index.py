"""Build an index beside a corpus that moves with it, so that no other machine has to scan it."""

import argparse
from collections import Counter

from ..corpus import portable, remote
from ..corpus.corpus import Corpus
from ..corpus.indexing import build_index, scan_all
from ..corpus.opening import found_sources, report
from ..errors import CorpusError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a corpus")
    parser.add_argument("--sample-rate", type=int, help="for formats that store none")
    parser.add_argument("--data-root", metavar="FOLDER", help="what a manifest's relative paths count from")
    parser.add_argument("--reindex", action="store_true", help="scan again, whatever is cached")


def run(args: argparse.Namespace) -> None:
    folders: Counter[str] = Counter()
    with found_sources(args.paths, sample_rate=args.sample_rate, data_root=args.data_root) as (sources, _):
        for source, index in zip(sources, scan_all(sources, args.reindex), strict=True):
            try:
                folders[remote.with_urls(portable.write(source, index).parent)] += 1
            except OSError as error:
                raise CorpusError(
                    f"{remote.with_urls(portable.path_of(source))}: the index cannot be written ({error.strerror}). "
                    "Run this where the corpus is writable. Without it, each machine keeps an index in its cache."
                ) from None
        corpus = report(Corpus(build_index(sources, rebuild=False)), args.paths)
    print(f"{len(corpus)} utterances, {corpus.durations.sum() / 3600:.2f} h, {len(corpus.problems)} problems")
    for folder, count in folders.items():
        print(f"Wrote {count} file(s) to {folder}")
