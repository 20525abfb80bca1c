"""The options that say how a corpus is to be read."""

import argparse
import json
from contextlib import suppress
from typing import Any


def _role_and_name(text: str) -> tuple[str, str]:
    role, equals, name = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"must be such as text=sentence, but is {text!r}")
    return role.strip().lower(), name


def _json_object(text: str) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(options := json.loads(text), dict):
            return options
    raise argparse.ArgumentTypeError('must be JSON, such as {"anon": true}')  # what was given may be secret


def add_source_arguments(parser: argparse.ArgumentParser, name: str, rate_help: str) -> None:
    parser.add_argument("paths", nargs="+", metavar=name, help="a corpus")
    parser.add_argument("--sample-rate", type=int, metavar="HZ", help=rate_help)
    parser.add_argument("--data-root", metavar="FOLDER", help="what a manifest's relative paths count from")
    parser.add_argument(
        "--column", action="append", type=_role_and_name, metavar="ROLE=NAME", help="such as text=sentence"
    )
    parser.add_argument("--join", action="append", metavar="PATH", help="a parallel file with text or targets")
    parser.add_argument("--events", action="append", metavar="PATH", help="a file of timed events, such as RTTM")
    parser.add_argument("--time-unit", choices=("seconds", "ms", "samples"), help="of times whose names do not tell")
    parser.add_argument("--sample-bits", type=int, choices=(16, 24, 32), help="the scale of 32-bit integer samples")
    parser.add_argument("--allow-missing", action="store_true", help="open a set of shards that has gaps")
    parser.add_argument("--storage-options", type=_json_object, metavar="JSON", help="for the driver of URLs")


def source_options(args: argparse.Namespace) -> dict[str, Any]:
    """For `open_corpus`."""
    names = ("sample_rate", "data_root", "join", "events", "time_unit", "sample_bits", "allow_missing")
    options = {name: getattr(args, name) for name in (*names, "storage_options")}
    return options | {"columns": dict(args.column) if args.column else None}
