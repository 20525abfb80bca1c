"""The options that say how a corpus is to be read."""

import argparse
from typing import Any


def _role_and_name(text: str) -> tuple[str, str]:
    role, equals, name = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"must be such as text=sentence, but is {text!r}")
    return role.strip().lower(), name


def add_source_arguments(parser: argparse.ArgumentParser, name: str, rate_help: str) -> None:
    parser.add_argument("paths", nargs="+", metavar=name, help="a corpus")
    parser.add_argument("--sample-rate", type=int, metavar="HZ", help=rate_help)
    parser.add_argument("--data-root", metavar="FOLDER", help="what a manifest's relative paths count from")
    parser.add_argument(
        "--column", action="append", type=_role_and_name, metavar="ROLE=NAME", help="such as text=sentence"
    )
    parser.add_argument("--join", action="append", metavar="PATH", help="a parallel file with text or targets")
    parser.add_argument("--time-unit", choices=("seconds", "ms", "samples"), help="of times whose names do not tell")
    parser.add_argument("--sample-bits", type=int, choices=(16, 24, 32), help="the scale of 32-bit integer samples")
    parser.add_argument("--allow-missing", action="store_true", help="open a set of shards that has gaps")


def source_options(args: argparse.Namespace) -> dict[str, Any]:
    """For `open_corpus`."""
    names = ("sample_rate", "data_root", "join", "time_unit", "sample_bits", "allow_missing")
    return {"columns": dict(args.column) if args.column else None, **{name: getattr(args, name) for name in names}}
