"""The options with which commands set up a front end."""

import argparse
import json
from typing import TYPE_CHECKING, Any

from ..frontends.names import front_end

if TYPE_CHECKING:
    from ..frontends.base import FrontEnd


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise argparse.ArgumentTypeError(f"must be NAME=VALUE, such as snip_edges=false, but is {text!r}")
    try:
        return name.replace("-", "_"), json.loads("null" if value.lower() == "none" else value.lower())
    except ValueError:
        return name.replace("-", "_"), value


def add_front_end_arguments(parser: argparse.ArgumentParser) -> None:
    """The command adds --sample-rate itself."""
    parser.add_argument("--num-bins", type=int, help="default: 80; 13 for mfcc, 64 for signal_logmel")
    parser.add_argument(
        "--set", type=_setting, action="append", default=[], metavar="NAME=VALUE", help="another of its settings"
    )


def front_end_options(args: argparse.Namespace) -> dict[str, Any]:
    given = {"num_bins": args.num_bins, "sample_rate": args.sample_rate}
    return dict(args.set) | {name: value for name, value in given.items() if value is not None}


def chosen_front_end(name: str, args: argparse.Namespace, **options: Any) -> "FrontEnd":
    return front_end(name, **front_end_options(args) | options)
