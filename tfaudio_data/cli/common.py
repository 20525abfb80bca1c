"""What the commands share: options of batching, and tables."""

import argparse
from collections.abc import Sequence


def add_batch_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--speeds", nargs="+", type=float, default=[0.9, 1.0, 1.1], help="default: 0.9 1.0 1.1")
    parser.add_argument("--batch-seconds", type=float, default=200, help="default: 200")
    parser.add_argument("--num-buckets", type=int, default=30, help="default: 30")
    parser.add_argument("--max-seconds", type=float, help="leave out longer utterances")
    parser.add_argument("--skip", action="store_true", help="leave out bad utterances instead of stopping")


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """The first column is aligned left and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")
