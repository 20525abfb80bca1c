"""A list of durations: seconds, one on each line, perhaps after an id as in Kaldi's utt2dur."""

import re
from pathlib import Path

import numpy as np

from ..errors import CorpusError
from .parsing.lines import read_lines
from .parsing.values import parse_seconds

# An id before a comma is no number, as 1,5 is one.
_LINE = re.compile(
    r"""(?:[^\s;]+[\s;]+|[^\s;,]*[^\s;,\d"][^\s;,]*,)?"?([-+]?[.,]?\d[\d.,]*?(?:[eE][-+]?\d+)?)"?[;,]*"""
)
_NO_ROW = re.compile(r'#|"?(total|sum)\b[:"]*[\s,;]', re.IGNORECASE)


def _is_title(text: str) -> bool:
    """Rather than a row with a mistake in it."""
    return not re.search(r"\d[.,]\d", text) or len(text.split()) > 2


def is_duration_list(path: Path) -> bool:
    """Whether it is a text file other than a manifest."""
    if not path.is_file() or path.suffix.lower() not in (".txt", ".csv", ".tsv", ".lst", ".dur", ""):
        return False
    return not next(read_lines(path), (0, ""))[1].lstrip().startswith("{")


def read_durations(path: Path) -> np.ndarray:
    """Comments, totals, and titles above the first number, are passed over."""
    durations: list[float | None] = []
    for number, line in read_lines(path):
        text = line.strip()
        match = _LINE.fullmatch(text)
        if _NO_ROW.match(text) or not text.strip(",;") or (not match and not durations and _is_title(text)):
            continue
        try:
            durations.append(parse_seconds("duration", match[1] if match else text))
        except ValueError as error:
            raise CorpusError(f"{path}, line {number}: it {error}. Write one duration on each line.") from None
    if not durations:
        raise CorpusError(f"{path}: it holds no durations. Write one on each line, in seconds.")
    return np.array(durations)
