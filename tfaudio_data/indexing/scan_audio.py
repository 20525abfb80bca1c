"""A look at each entry's audio, for its exact length."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ..audio.codecs import RAW_TYPES, Codec
from ..audio.limits import MAX_STORED_BYTES, AudioError, NeedsPacking, Passing, check_format
from ..audio.mp3_spans import Mp3Frames
from ..audio.probe import Probe, probe
from ..audio.stored import read_stored
from ..formats.parsing.source import Entry, Raw
from .remote_probe import Found, probe_remote
from .spans import extent, is_span, samples_in

LONG_MP3_SAMPLES = 1 << 19
_MP3 = (Codec.MP3, Codec.MP3_FRAMES)
_IS_COMMAND = "is the output of a shell command, which is run only by `tfaudio-data pack --allow-commands`"


def _kept(error: AudioError) -> AudioError:
    """Without its traceback, which holds on to the audio."""
    return type(error)(*error.args)


def own_failure(entry: Entry) -> AudioError:
    """Of one that has a problem or is a command."""
    if entry.problem:
        return (Passing if entry.is_passing else AudioError)(entry.problem)
    return NeedsPacking(_IS_COMMAND)


def _probe_raw(entry: Entry, raw: Raw) -> Probe:
    check_format(raw.sample_rate, raw.channels)
    if raw.codec == Codec.NONE:
        return Probe(max(1, samples_in(entry.seconds or 0, raw.sample_rate)), raw.sample_rate, 1, raw.codec)
    if entry.size > MAX_STORED_BYTES:
        raise AudioError("is over the limit of 2 GiB")
    num_samples, rest = divmod(entry.size, RAW_TYPES[raw.codec].itemsize * raw.channels)
    if rest or not num_samples:
        raise AudioError("is cut short: it ends inside a sample" if rest else "holds no samples")
    return Probe(num_samples, raw.sample_rate, raw.channels, raw.codec)


def probe_entries(entries: Sequence[Entry]) -> list[Found]:
    """For each entry, what its audio is or why it cannot be used."""
    if not entries:
        return []
    has_urls = any("://" in path for path in {entry.path for entry in entries})
    return probe_remote(entries, _probe_whole) if has_urls else _probe_whole(entries)


def _probe_whole(entries: Sequence[Entry]) -> list[Found]:
    @lru_cache(None)  # spans share their recording
    def probe_stored(*stored: Any) -> Found:
        try:
            return probe(read_stored(*stored))
        except AudioError as error:
            return _kept(error)

    @lru_cache(8)
    def mp3_frames(rate: int, *stored: Any) -> Mp3Frames | None:
        frames = Mp3Frames(read_stored(*stored))
        return frames if frames.agrees_with_decoder(rate) else None

    def probe_entry(entry: Entry) -> Found:
        if entry.problem or entry.command:
            return own_failure(entry)
        if not entry.path:
            return Probe(0, 0, 0, Codec.NONE)
        if entry.raw:
            try:
                return _probe_raw(entry, entry.raw)
            except AudioError as error:
                return _kept(error)
        stored = (entry.path, entry.offset, entry.size, entry.inflated_size, entry.crc, entry.pieces)
        audio = probe_stored(*stored)
        if isinstance(audio, Probe) and audio.codec in _MP3 and is_span(entry, audio):
            with suppress(AudioError):  # shard_index tells what is wrong with the span
                in_one_range = entry.crc < 0 and not entry.pieces and audio.num_samples > LONG_MP3_SAMPLES
                if frames := in_one_range and mp3_frames(audio.sample_rate, *stored):
                    return audio._replace(window=frames.window(*extent(entry, audio)[:2]))
        return audio

    # In the order of their files, as the spans of a recording need not be listed together.
    paths = [entry.path for entry in entries]
    probes = {i: probe_entry(entries[i]) for i in sorted(range(len(paths)), key=paths.__getitem__)}
    return list(map(probes.__getitem__, range(len(paths))))
