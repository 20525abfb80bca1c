"""The command `tfaudio-data`. Each command is a module with `add_arguments` and `run`."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from .. import __version__
from ..errors import CorpusError

COMMANDS = {
    name: import_module(f".{name}", __name__)
    for name in ("inspect", "index", "verify", "pack", "buckets", "plan", "profile", "stats", "export", "serve")
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="tfaudio-data", description="Input pipelines for speech corpora.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        module.add_arguments(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    args = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's encoding, or an ASCII locale's, cannot hold every text
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.stderr)
        try:
            COMMANDS[args.command].run(args)
            sys.stdout.flush()
        except BrokenPipeError:  # as after `| head`; Python would complain again when it flushes at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except KeyboardInterrupt:
            return 130
        except (CorpusError, ValueError, OSError) as error:
            print(f"error: {error}".replace('pass on_error="skip"', "pass --skip"), file=sys.stderr)
            return 1
    return 0
