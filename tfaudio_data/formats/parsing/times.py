"""Which part of its audio a row means: the columns of times, their units and their values."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import median_low
from typing import Any, NamedTuple

from ...audio.limits import AudioError
from ...audio.probe import Probe
from .values import claimed_seconds, parse_seconds

TIME_ROLES = ("start", "end", "duration")
SLACK_SECONDS = 0.5  # by which a span may end after its recording
SHORTEST_USUAL_SECONDS = 0.02  # of a corpus's median span
PROBED_FILES = 16
_NAME = re.compile(
    r"(onset|offset|start|begin|end|stop|duration|dur)((?:_?time)?(?:_?(?:in_)?(s|secs?|seconds|ms|samples?))?)"
)
# Each word for a start, best first, with the words for its end.
_PAIRS = {"onset": ("offset", "end"), "offset": ("end", "stop"), "start": ("end", "stop"), "begin": ("end", "stop")}


def unit_in(name: str) -> str:
    """That which a plain name says: "seconds", "ms", "samples", or nothing."""
    unit = (match := _NAME.fullmatch(name)) and match[3]
    return "" if not unit else "samples" if unit.startswith("sample") else unit if unit == "ms" else "seconds"


def time_roles(names: Sequence[str], chosen: Mapping[str, str]) -> dict[str, str]:
    """Among plain names, of which the user has `chosen` some. A start and an end are of one pair.

    >>> time_roles(["end_time", "start", "stop", "begin_time"], {})
    {'start': 'start', 'end': 'stop', 'duration': ''}
    """
    parts = {name: (match[1], match[2]) for name in names if (match := _NAME.fullmatch(name))}

    def named(role: str, words: Iterable[str]) -> list[str]:
        if role in chosen:
            return [chosen[role]] if chosen[role] else []
        return [name for word in words for name in parts if parts[name][0] == word and name not in chosen.values()]

    def partner(start: str) -> str:
        word, ending = parts.get(start, ("", ""))
        return next(
            (end for end in ends if end in parts and parts[end] in {(w, ending) for w in _PAIRS.get(word, ())}), ""
        )

    has_onset = any(word == "onset" for word, _ in parts.values())
    starts = named("start", [word for word in _PAIRS if word != "offset" or not has_onset])
    ends = named("end", ["offset"] * has_onset + ["end", "stop"])
    duration = next(iter(named("duration", ["duration", "dur"])), "")
    # An `offset` goes with a duration, and has an end only if no other start does.
    others = [name for name, (word, _) in parts.items() if word in _PAIRS and word != "offset"]
    taken = set(map(partner, others)) if "end" not in chosen else set()
    free = next((end for end in ends if end not in taken), "")
    pairs = [(start, partner(start) if start in others else "") for start in starts]
    pairs.sort(key=lambda pair: not (pair[1] or (duration and parts.get(pair[0], "_")[0] == "offset")))
    start, end = pairs[0] if pairs else ("", "")
    return {"start": start, "end": end or free, "duration": duration}


class Timed(NamedTuple):
    """A row's audio, and its times as they are written."""

    path: str
    start: float
    stop: float
    duration: float | None


def unit_of_stop(rows: Sequence[Timed], probe_of: Callable[[str], Probe], is_speechbrain: bool) -> str | None:
    """SpeechBrain counts samples under "start" and "stop", and others put seconds or milliseconds there.

    None unless the durations and the audio single one of these out.
    """
    spans = [row for row in rows if row.stop > row.start]
    are_whole = all(row.start.is_integer() and row.stop.is_integer() for row in rows)
    if not spans:
        return "samples" if are_whole else "seconds"
    per_second: dict[str, float] = {"seconds": 1, "ms": 1000}
    past_end = set()
    last_stops = {row.path: row.stop for row in sorted(spans, key=lambda row: row.stop)}
    rates = {}
    for path in sorted(last_stops, key=last_stops.__getitem__, reverse=True)[:PROBED_FILES]:
        try:
            audio = probe_of(path)
        except AudioError:
            continue
        rates[path] = per_second["samples"] = audio.sample_rate
        end = audio.num_samples / audio.sample_rate + SLACK_SECONDS
        past_end.add(frozenset(unit for unit, count in per_second.items() if last_stops[path] / count > end))
    if not rates:  # then the rows are problems in any unit
        return "samples" if are_whole else "seconds"
    # A unit fails only if it does for all of these files, as a single row may be wrong.
    units = [unit for unit in per_second if (are_whole or unit != "samples") and not all(unit in p for p in past_end)]
    usual = median_low(row.stop - row.start for row in spans)
    plausible = [unit for unit in units if usual / per_second[unit] >= SHORTEST_USUAL_SECONDS] or units
    stated = [row for row in spans if row.duration and row.path in rates]

    def agrees(unit: str) -> bool:
        counts = (rates[row.path] if unit == "samples" else per_second[unit] for row in stated)
        ratios = [(row.stop - row.start) / n / (row.duration or 1) for row, n in zip(stated, counts, strict=True)]
        return bool(ratios) and abs(median_low(ratios) - 1) < 0.05

    if agreeing := [unit for unit in units if unit != "seconds" and agrees(unit)]:
        return agreeing[0]
    if "seconds" in units and (agrees("seconds") or not stated) and (plausible == ["seconds"] or not are_whole):
        return "seconds"
    # SpeechBrain's recipes may give the duration of the whole file.
    if plausible == ["samples"] or (is_speechbrain and "samples" in plausible):
        return "samples"
    return None


def _sample_number(name: str, value: Any) -> int:
    try:
        number = float(str(value or 0).replace(",", "."))
    except ValueError:
        number = -1.0
    if not (number >= 0 and number.is_integer()) or re.fullmatch(r"[1-9]\d{0,2}[.,]000", str(value)):
        raise ValueError(f"has the {name} {value!r}, which is not a number of samples")
    return int(number)


def span_of(start: Any, end: Any, duration: Any, units: Mapping[str, str], start_name: str) -> dict[str, Any]:
    """The members of an Entry that say which part of the audio it is."""

    def seconds(role: str, name: str, value: Any) -> float | None:
        if units[role] == "ms" and re.fullmatch(r"[1-9]\d{0,2},\d{3}", str(value)):
            raise ValueError(f"has the {name} {value!r}, whose comma may mark thousands; write it without")
        parsed = parse_seconds(name, value)
        return parsed / 1000 if parsed and units[role] == "ms" else parsed

    is_whole = start in (None, "") and end in (None, "")
    if is_whole or "samples" in (units["start"], units["end"]):
        claimed = None if units["duration"] == "samples" else claimed_seconds(duration)
        claimed = claimed / 1000 if claimed and units["duration"] == "ms" else claimed
        if is_whole:
            return {"seconds": claimed}
        first, stop = _sample_number(start_name, start), _sample_number("stop", end)
        if end in (None, ""):
            if duration not in (None, "") and units["duration"] != "samples":
                raise ValueError("has its start in samples, but its duration in seconds")
            stop = first + _sample_number("duration", duration)
        if stop < first:
            raise ValueError(f"has a span that ends at sample {stop}, before its start at {first}")
        return {"sample_span": (first, stop - first), "seconds": claimed}
    start_seconds = seconds("start", start_name, start) or 0.0
    if end in (None, "", -1, "-1"):
        if units["duration"] == "samples" and duration not in (None, ""):
            raise ValueError("has its start in seconds, but its duration in samples")
        return {"start_seconds": start_seconds, "seconds": seconds("duration", "duration", duration)}
    length = (seconds("end", "end", end) or 0) - start_seconds
    if length < 0:
        raise ValueError(f"has a span that ends at {end}, before its start at {start}")
    return {"start_seconds": start_seconds, "seconds": length}


def units_of(plain_roles: Mapping[str, str], stated: str | None) -> dict[str, str]:
    """The unit of each time. `stated` is that of names without one; beside an end, a duration stays in seconds."""
    units = {role: unit_in(plain_roles.get(role, "")) for role in TIME_ROLES}
    span = units["start"] or units["end"] or stated or "seconds"
    duration = units["duration"] or (stated if "end" not in plain_roles else None) or "seconds"
    return {"start": units["start"] or span, "end": units["end"] or span, "duration": duration}
