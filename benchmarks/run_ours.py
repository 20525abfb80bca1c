"""Measure tfaudio_data once: run_ours.py [OPTIONS] CORPUS CODEC OUTPUT."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from job import CODECS, MELS, OUTPUTS, SPEEDS, Batch
from measure import report

import tfaudio_data as tad

SOURCES = {"flac": "shar_flac", "ogg": "oggzip/*.zip"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("codec", choices=CODECS)
    parser.add_argument("output", choices=OUTPUTS)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--cache", choices=["decoded"], help="filled by the warm-up epoch")
    parser.add_argument("--decoder", default="native")
    args = parser.parse_args()
    pipeline = tad.Pipeline(
        tad.open_corpus(args.corpus / SOURCES[args.codec]),
        speeds=SPEEDS,
        features=tad.LogMel(MELS) if args.output == "logmel" else None,
        threads=args.threads,
        cache=args.cache,
        decoder=args.decoder,
    )

    def epoch(number: int) -> Iterator[Batch]:
        for batch in pipeline.epoch(number).as_numpy_iterator():
            yield batch["inputs"], batch["input_lengths"]

    report(epoch, args.output)


if __name__ == "__main__":
    main()
