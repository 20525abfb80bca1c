"""What the commands share: options of batching, errors from the graph, and tables."""

import argparse
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..errors import CorpusError


def add_batch_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--speeds", nargs="+", type=float, default=[0.9, 1.0, 1.1], help="default: 0.9 1.0 1.1")
    parser.add_argument("--batch-seconds", type=float, default=200, help="default: 200")
    parser.add_argument("--num-buckets", type=int, default=30, help="default: 30")
    parser.add_argument("--max-seconds", type=float, help="leave out longer utterances")
    parser.add_argument("--skip", action="store_true", help="leave out bad utterances instead of stopping")


@contextmanager
def graph_errors() -> Iterator[None]:
    """Raises what a running pipeline reports as a `CorpusError`, with our words alone."""
    import tensorflow as tf

    try:
        yield
    except tf.errors.OpError as error:
        # TensorFlow puts the place in the graph before and after the message.
        words = re.sub(r"^\{\{.*?\}\} (Error in user-defined function .*?ParallelMapV2: )?", "", error.message)
        raise CorpusError(words.partition("\n\t")[0]) from None


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """The first column is aligned left and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")
