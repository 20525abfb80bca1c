"""Write a corpus as shards. Run it again to go on where it stopped."""

import argparse
import os

from .. import storage
from ..corpus.opening import open_unchecked
from ..frontends.names import NAMES
from ..writing import FORMATS
from ..writing.codecs import CODECS
from ..writing.shards import write_shards
from .source import add_source_arguments, source_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser, "SRC", "resample to it")
    parser.add_argument("out", metavar="OUT", help="the folder for the shards")
    parser.add_argument("--format", type=str.lower, choices=FORMATS, default="shar", help="default: shar")
    parser.add_argument(
        "--codec", type=str.lower, choices=CODECS, help="default: ogg for oggzip, wav for hdf, else flac"
    )
    parser.add_argument("--shard-size", type=int, default=1000, metavar="N", help="utterances (default: 1000)")
    parser.add_argument(
        "--source-rate", type=int, metavar="HZ", help="of a source that stores none (default: --sample-rate)"
    )
    parser.add_argument("--shuffle", action="store_true", help="over the whole corpus")
    parser.add_argument("--seed", type=int, default=0, help="of the shuffle (default: 0)")
    parser.add_argument(
        "--features", metavar="NAME", help=f"store them too: {', '.join(NAMES)}, a definition file, or `stored`"
    )
    parser.add_argument("--part", metavar="K/N", help="write only this share of the shards, such as 3/16")
    parser.add_argument("--drop", action="append", default=[], metavar="NAME", help="leave out this field")
    parser.add_argument("--overwrite", action="store_true", help="replace the shards that OUT holds")
    parser.add_argument(
        "--allow-commands", action="store_true", help="run the shell commands in wav.scp or Lhotse sources"
    )
    parser.add_argument("--skip", action="store_true", help="leave out bad utterances instead of stopping")
    parser.add_argument("--threads", type=int, help="default: all cores")
    parser.add_argument("--quiet", action="store_true", help="show no progress")


def run(args: argparse.Namespace) -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # for --features

    options = ("shard_size", "sample_rate", "shuffle", "seed", "features", "part", "overwrite", "allow_commands")
    written = write_shards(
        open_unchecked(args.paths, **source_options(args) | {"sample_rate": args.source_rate or args.sample_rate}),
        args.out,
        args.format,
        args.codec,
        on_error="skip" if args.skip else "raise",
        drop=args.drop,
        storage_options=args.storage_options,
        threads=args.threads,
        progress=not args.quiet,
        **{name: getattr(args, name) for name in options},
    )
    kept = f" {written.kept} shard(s) were there already." * bool(written.kept)
    print(
        f"Wrote {written.num_utterances} utterances, {written.seconds / 3600:.2f} h, "
        f"in {len(written) - written.kept} shard(s) to {storage.public(args.out)}.{kept}"
    )
