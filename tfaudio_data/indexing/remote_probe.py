"""The length of audio at a URL from its first and last bytes, where these tell it, and for many files at a time."""

import mmap
import struct
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

from .. import storage
from ..audio.codecs import Codec
from ..audio.limits import MAX_STORED_BYTES, AudioError
from ..audio.ogg_pages import LAST
from ..audio.probe import Probe, probe
from ..formats.parsing.source import Entry
from ..storage.sums import Read

Found = Probe | AudioError  # what some audio is, or why it cannot be used
ProbeAll = Callable[[Sequence[Entry]], list[Found]]
HEAD_BYTES, LOOSE_HEAD_BYTES = 1 << 8, 1 << 12
ENDS_BYTES = ((HEAD_BYTES, 0), (HEAD_BYTES, 3 << 10), (1 << 9, 6 << 10), (1 << 12, 1 << 14), (1 << 14, 1 << 16))
_PAGE = struct.Struct("<4sxBqIIIB")  # of Ogg: magic, flags, granule, serial, number, checksum, segments
_LONGEST_PAGE_HEADER, _OPUS_RATE = _PAGE.size + 255, 48000


def _with_hole(head: bytes, tail: bytes, size: int) -> Probe | None:
    """A WAV or FLAC file, with zeros that take no memory in place of what was not read."""
    if not (head.startswith(b"fLaC") or (head[8:12] == b"WAVE" and b"data" in head)):
        return None
    data = mmap.mmap(-1, size)
    data[: len(head)], data[size - len(tail) :] = head, tail
    with suppress(AudioError):
        found, claimed = probe(memoryview(data)), int.from_bytes(head[18:26], "big") & 0xFFFFFFFFF
        if found.num_samples == claimed if head.startswith(b"fLaC") else found.codec in (Codec.WAV, Codec.WAV16):
            return found
    return None


def _page_size(header: bytes) -> int:
    return _PAGE.size + header[26] + sum(header[_PAGE.size : _PAGE.size + header[26]])


def _first_pages(read: Read, size: int) -> Iterator[bytes]:
    """The headers, and the first page of audio, which tells where the stream starts."""
    at, header = 0, read(0, _LONGEST_PAGE_HEADER)
    while header.startswith(b"OggS") and len(header) >= _PAGE.size and at + (count := _page_size(header)) <= size:
        is_audio = _PAGE.unpack_from(header)[2] > 0
        data = read(at, count + _LONGEST_PAGE_HEADER * (not is_audio))
        yield data[:count]
        at, header = at + count, data[count:]


def _last_page(read: Read, size: int) -> bytes | None:
    for count in (1 << 11, 9 << 9, 1 << 14, 1 << 16):
        tail = read(max(0, size - count), count)
        at = len(tail) - _PAGE.size + 4
        while (at := tail.rfind(b"OggS", 0, max(at, 0))) >= 0:
            if at + _page_size(tail[at:]) == len(tail):
                return tail[at:]
    return None


def _of_ogg(read: Read, size: int) -> Probe | None:
    """One stream whose granule positions count its samples, as those of its first page of audio do."""
    pages = list(_first_pages(read, size))
    start = probe(memoryview(head := b"".join(pages)))
    if len(head) == size:
        return start
    if (at := pages[0].find(b"OpusHead")) >= 0:
        codec, scale = Codec.OPUS, _OPUS_RATE // start.sample_rate
        skipped = int.from_bytes(pages[0][at + 10 : at + 12], "little")
    else:
        codec, scale, skipped = Codec.VORBIS, 1, 0

    def samples_by(page: bytes) -> int:
        return _PAGE.unpack_from(page)[2] // scale - skipped // scale

    # FFmpeg may have taken Opus from a container with rounded times.
    is_plain = b"Lavf" not in head if codec == Codec.OPUS else b"\1vorbis" in pages[0]
    if not is_plain or samples_by(pages[-1]) != start.num_samples or not (last := _last_page(read, size)):
        return None
    if last[14:18] != head[14:18] or not last[5] & LAST or samples_by(last) <= start.num_samples:
        return None
    return start._replace(num_samples=samples_by(last), codec=codec, remark="")


def by_ends(read_file: Read, offset: int, size: int, inflated_size: int = 0) -> Probe | None:
    """Of the audio in a range of a file. None if all of it is needed, also to tell what is wrong with it."""

    def read(start: int, count: int) -> bytes:
        return read_file(offset + start, count) if (count := min(count, size - start)) > 0 else b""

    if not 0 < max(size, inflated_size) <= MAX_STORED_BYTES:
        return None
    with suppress(AudioError, zlib.error, ValueError):
        if inflated_size:
            head = zlib.decompressobj(-15).decompress(read(0, 2 * HEAD_BYTES), min(inflated_size, LOOSE_HEAD_BYTES))
            return _with_hole(head, b"", inflated_size)
        if (head := read(0, HEAD_BYTES)).startswith(b"OggS"):
            return _of_ogg(read, size)
        for first, last in ENDS_BYTES if head.startswith((b"fLaC", b"RIFF", b"RF64")) else ():
            if found := _with_hole(read(0, first), read(max(0, size - last), last), size):
                return found
    return None


def _at_url(entry: Entry) -> Probe | None:
    url, head_bytes = entry.path, LOOSE_HEAD_BYTES * (4 if entry.path.lower().endswith((".ogg", ".opus")) else 1)
    if url.lower().endswith(".mp3") or not storage.serves_ranges(url):
        return None
    head, version = storage.fetch(url, entry.offset, head_bytes)

    @lru_cache
    def read(offset: int, size: int) -> bytes:
        start = offset - entry.offset
        return head[start : start + size] if start + size <= len(head) else storage.read(url, offset, size, version)

    size = version.size - entry.offset if entry.size < 0 else entry.size
    return by_ends(read, entry.offset, size, entry.inflated_size) if entry.offset + size <= version.size else None


def probe_remote(entries: Sequence[Entry], probe_whole: ProbeAll, readers: Mapping[str, Read] = {}) -> list[Found]:
    """As `probe_whole`, which gets the entries whose ends tell too little. `readers` stand in for their URLs."""
    groups: dict[tuple[object, ...], list[int]] = {}  # spans share their recording
    for number, entry in enumerate(entries):
        is_audio = storage.is_remote(entry.path) and not (entry.problem or entry.command or entry.raw or entry.pieces)
        groups.setdefault((entry.path, entry.offset, entry.size) if is_audio else (), []).append(number)

    def probe_group(key: tuple[object, ...]) -> list[Found]:
        first, found = entries[groups[key][0]], None
        with suppress(OSError):  # reading it whole says why
            if key and (read := readers.get(first.path)):
                found = by_ends(read, first.offset, first.size, first.inflated_size)
            elif key:
                found = _at_url(first)
        return [found] * len(groups[key]) if found else probe_whole([entries[number] for number in groups[key]])

    probes: dict[int, Found] = {}
    for numbers, found in zip(groups.values(), storage.in_parallel(probe_group, groups), strict=True):
        probes.update(zip(numbers, found, strict=True))
    return [probes[number] for number in range(len(entries))]
