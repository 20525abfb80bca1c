"""Single values. Each function raises a ValueError whose message continues "the entry ..."."""

import math
from typing import Any


def is_missing(value: Any) -> bool:
    """Data frames write NaN for what is not there."""
    return value is None or value != value


def parse_seconds(name: str, value: Any) -> float | None:
    """A time as a number or as text, with a decimal point or comma."""
    if value is None or value == "":
        return None
    if type(value) is float and 0 <= value < 1e9:
        return value
    try:
        seconds = float(str(value).replace(",", "."))
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < 1e9:
        raise ValueError(f"has the {name} {value!r}, which is not a number of seconds")
    return seconds


def claimed_seconds(value: Any) -> float | None:
    """A duration that is only compared with the audio's own, so a useless one does no harm."""
    try:
        return parse_seconds("duration", value)
    except ValueError:
        return None


def parse_text(value: Any) -> str | None:
    if isinstance(value, list | dict):
        raise ValueError(f"has a {type(value).__name__} where its text should be")
    return None if is_missing(value) else str(value)


def parse_channel(value: Any) -> int:
    """-1 if there is none. Telephone corpora call theirs A and B."""
    if is_missing(value) or value == "":
        return -1
    text = str(value).strip().removesuffix(".0")
    if text.upper() in ("A", "B"):
        return "AB".index(text.upper())
    if not (text.isdecimal() and len(text) < 4):
        raise ValueError(f"has the channel {value!r}, which is not A, B or a number from 0")
    return int(text)


def decode_text(data: bytes, name: str = "text") -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise ValueError(f'has a "{name}" that is not UTF-8') from None
