"""Praat's TextGrid of one recording, in the long or the short text form.

All that counts in it are its free-standing numbers, its quoted texts and its flag; `!` starts a comment. Each
interval and each point that has a text is an event, whatever its tier. Praat saves UTF-16 if a text is not ASCII.
"""

import codecs
import re
from pathlib import Path

from ...errors import CorpusError
from ..parsing.lines import read_document
from .event import NUMBER, Event, times

_TOKEN = re.compile(r'"[^"]*(?:""[^"]*)*"|![^\n]*|[^\s="]+')


class _Tokens:
    def __init__(self, text: str) -> None:
        self._text, self._at, self.line_number = text, 0, 1
        self._tokens = (each for each in _TOKEN.finditer(text) if each[0][0] in '"<+-.0123456789')

    def take(self) -> str:
        if (token := next(self._tokens, None)) is None:
            return ""
        self.line_number += self._text.count("\n", self._at, token.start())
        self._at = token.start()
        return token[0]

    def text(self) -> str:
        if not (token := self.take()).startswith('"'):
            raise ValueError(f"has {token or 'its end'} where a text in quotes should be")
        return token[1:-1].replace('""', '"')

    def number(self) -> str:
        if (token := self.take()).startswith('"') or not NUMBER.fullmatch(token):
            raise ValueError(f"has {token or 'its end'} where a number should be")
        return token

    def count(self) -> int:
        if not (token := self.number()).isdecimal():
            raise ValueError(f"has {token} where a count should be")
        return int(token)


def _events(tokens: _Tokens) -> list[Event]:
    if not tokens.text().startswith("ooTextFile") or tokens.text() != "TextGrid":
        raise ValueError("is not a TextGrid")
    tokens.number(), tokens.number()
    events = []
    for _ in range(tokens.count() if tokens.take() == "<exists>" else 0):
        has_intervals = tokens.text() == "IntervalTier"
        tokens.text(), tokens.number(), tokens.number()
        for _ in range(tokens.count()):
            start = tokens.number()
            span = times(start, tokens.number() if has_intervals else start)
            if label := tokens.text().strip():
                events.append(Event("", *span, label, line=tokens.line_number))
    if tokens.take():
        raise ValueError("holds more than its sizes say")
    return events


def read(path: Path) -> list[Event]:
    with open(path, "rb") as file:
        head = file.read(12)
    if head == b"ooBinaryFile":
        raise CorpusError(f"{path}: it is a binary TextGrid. Save it from Praat as a text file.")
    is_wide = head.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE))
    tokens = _Tokens(read_document(path, "utf-16" if is_wide else "utf-8-sig"))
    try:
        return _events(tokens)
    except ValueError as error:
        raise CorpusError(f"{path}, line {tokens.line_number}: it {error}. Repair it.") from None
