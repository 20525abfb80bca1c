"""A corpus as a summary and a table of its first and last utterances."""

from typing import Any

import numpy as np

from ..audio.codecs import Codec
from ..corpus.corpus import Corpus
from ..corpus.values import table_of
from . import markup

END_ROWS, MAX_COLUMNS, MAX_PROBLEMS = 5, 20, 3


def _summary(corpus: Corpus) -> dict[str, Any]:
    """From the index's numbers alone, so that it is quick at any size."""
    index, durations = corpus._index, corpus.durations
    low, median, high = np.quantile(durations, [0, 0.5, 1])
    listed = {
        "sample rates": np.unique(index["sample_rate"]).tolist(),
        "channels": np.unique(index["channels"]).tolist(),
        "codecs": sorted({Codec(codec).family for codec in np.unique(index["codec"]).tolist()}),
        "formats": sorted(set(index.strings("format"))),
        "audio fields": corpus.audio_fields,
        "event labels": index.event_names[: markup.MAX_CHARACTERS],
        "mixture of": getattr(corpus, "names", []),
    }
    seconds = {"seconds": f"{low:.2f} to {high:.2f}, median {median:.2f}"}
    return seconds | {name: ", ".join(map(str, values)) for name, values in listed.items() if values}


def _table(corpus: Corpus) -> str:
    size = len(corpus)
    rows = np.arange(size) if size <= 2 * END_ROWS else np.r_[:END_ROWS, size - END_ROWS : size]
    columns = {"": rows} | table_of(corpus._index, rows)
    summarised = ("num_samples", "sample_rate", "channels")
    names = [name for name in columns if name not in summarised and any(each is not None for each in columns[name])]
    cells: list[Any] = list(zip(*(columns[name] for name in names[:MAX_COLUMNS]), strict=True))
    if size > len(rows):
        cells.insert(END_ROWS, ["…"] * len(cells[0]))
    more = markup.paragraph(f"Further fields: {', '.join(names[MAX_COLUMNS:])}") if names[MAX_COLUMNS:] else ""
    return markup.table(cells, names[:MAX_COLUMNS]) + more


def corpus_html(corpus: Corpus) -> str:
    title, problems = repr(corpus).strip("<>"), map(markup.paragraph, corpus.problems[:MAX_PROBLEMS])
    if not len(corpus):
        return markup.page(title, *problems)
    return markup.page(title, markup.table(_summary(corpus).items()), *problems, _table(corpus))
