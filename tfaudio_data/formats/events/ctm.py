"""NIST's CTM: a word or phone on each line. Channels are letters or count from 1.

    recording A 7.00 0.34 hello [confidence]

Of the alternatives between <ALT_BEGIN> and <ALT_END>, which <ALT> separates, the first counts. The word @ is none.
"""

from collections.abc import Iterator
from pathlib import Path

from .event import NUMBER, Event, channel_from_one, data_lines, parsed_rows, seconds


def read(path: Path) -> list[Event]:
    is_alternative = False

    def row(line: str) -> Iterator[Event]:
        nonlocal is_alternative
        cells = line.split()
        if len(cells) < 5 or not all(NUMBER.fullmatch(cell) or cell in ("NA", "<NA>") for cell in cells[5:6]):
            raise ValueError("is not `recording channel start duration word [confidence]`")
        recording, channel, start, duration, word = cells[:5]
        if word in ("<ALT_BEGIN>", "<ALT>", "<ALT_END>"):
            is_alternative = word == "<ALT>"
        elif not is_alternative and word != "@":
            first = seconds("start", start)
            last = round(first + seconds("duration", duration), 9)
            yield Event(recording, first, last, word, channel_from_one(channel))

    return parsed_rows(path, data_lines(path), row)
