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


def source_options(args: argparse.Namespace) -> dict[str, Any]:
    """For `open_corpus`."""
    columns = dict(args.column) if args.column else None
    return {"sample_rate": args.sample_rate, "data_root": args.data_root, "columns": columns, "join": args.join}
