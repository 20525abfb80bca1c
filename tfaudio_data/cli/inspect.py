"""Describe a corpus: format, shards, hours, rates, codecs and lengths."""

import argparse
import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..corpus.corpus import Corpus
from ..corpus.opening import open_corpus
from .common import print_table
from .source import add_source_arguments, source_options

BINS, BAR_WIDTH = 10, 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser, "PATH", "for formats that store none")
    parser.add_argument(
        "--list",
        action="store_true",
        help="a line per utterance instead: id, seconds, rate, channels, codec, speaker and text, between tabs",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def one_line(value: object) -> str:
    """Tabs, line breaks and what else does not print become Python's escapes."""
    text = "" if value is None else str(value)
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _counts(values: Iterable[Any]) -> dict[str, int]:
    return {str(value): count for value, count in Counter(values).most_common()}


def _summary(corpus: Corpus) -> dict[str, Any]:
    seconds = corpus.durations
    low, high = seconds.min(), seconds.max()
    counts, edges = np.histogram(seconds, np.linspace(low, high, 1 + (BINS if high > low else 1)))
    return {
        "format": ", ".join(_counts(corpus.formats)),
        "shards": corpus.num_shards,
        "utterances": len(corpus),
        "hours": seconds.sum() / 3600,
        "seconds": {"total": seconds.sum(), "min": low, "median": np.median(seconds), "max": high},
        "sample_rates": _counts(corpus.sample_rates.tolist()),
        "channels": _counts(corpus.channels.tolist()),
        "codecs": _counts(corpus.codecs),
        "with_text": sum(text is not None for text in corpus.texts),
        "fields": list(corpus.field_names),
        "histogram": {"edges": edges.tolist(), "counts": counts.tolist()},
        "problems": [problem._asdict() for problem in corpus.problems],
    }


def _utterances(corpus: Corpus) -> Iterable[dict[str, Any]]:
    columns = {
        "id": corpus.ids,
        "duration": corpus.durations.round(7).tolist(),
        "sample_rate": corpus.sample_rates.tolist(),
        "channels": corpus.channels.tolist(),
        "codec": corpus.codecs,
        "speaker": corpus.field("speaker"),
        "text": corpus.texts,
    }
    return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


def _print_summary(summary: dict[str, Any]) -> None:
    def shares(name: str, unit: str = "") -> str:
        return ", ".join(f"{value}{unit} ({count})" for value, count in summary[name].items())

    lines = {
        "format": summary["format"],
        "shards": summary["shards"],
        "utterances": f"{summary['utterances']}, {summary['with_text']} with text",
        "hours": f"{summary['hours']:.2f} ({summary['seconds']['total']:.1f} s)",
        "lengths": "{min:.2f} to {max:.2f} s, median {median:.2f} s".format(**summary["seconds"]),
        "rates": shares("sample_rates", " Hz"),
        "channels": shares("channels"),
        "codecs": shares("codecs"),
        "fields": ", ".join(summary["fields"]) or "none",
        "problems": len(summary["problems"]),
    }
    for name, value in lines.items():
        print(f"{name + ':':12}{one_line(value)}")
    print()
    edges, counts = summary["histogram"]["edges"], summary["histogram"]["counts"]
    bars = [("#" * -(-BAR_WIDTH * count // max(counts))).ljust(BAR_WIDTH) for count in counts]
    rows = [[f"{edges[i]:.2f} to {edges[i + 1]:.2f}", str(count), bars[i]] for i, count in enumerate(counts)]
    print_table([["seconds", "utterances", ""], *rows])


def run(args: argparse.Namespace) -> None:
    corpus = open_corpus(args.paths, **source_options(args))
    if args.json:
        text = json.dumps(_summary(corpus) | ({"list": list(_utterances(corpus))} if args.list else {}))
        print(json.dumps(json.loads(text, parse_constant=lambda _: None)))  # JSON has no NaN and no infinity
    elif args.list:
        for utterance in _utterances(corpus):
            print("\t".join(map(one_line, utterance.values())))
    else:
        _print_summary(_summary(corpus))
