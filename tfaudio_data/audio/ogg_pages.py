"""Ogg streams, made fit for libsndfile. native/ogg/ogg.c has the same rules."""

import re
import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from .limits import AudioError

FIRST, LAST = 2, 4
NO_LAST_PAGE = "is cut short or damaged: its Ogg stream has no last page"
_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_OPUS_FRAMES = (480, 960, 1920, 2880) * 3 + (480, 960) * 2 + (120, 240, 480, 960) * 4  # by a packet's first five bits


class Page(NamedTuple):
    data: memoryview
    flags: int
    granule: int
    serial: int
    number: int

    @property
    def body(self) -> memoryview:
        return self.data[27 + self.data[26] :]


def _pages(data: memoryview) -> Iterator[Page]:
    """Up to what is no page, which may only be a tag after the end."""
    numbers: dict[int, int] = {}
    page = None
    while data[:4] == b"OggS":
        size = 27 + data[26] + sum(data[27 : 27 + data[26]]) if len(data) >= 27 else 27
        if size > len(data):
            raise AudioError(NO_LAST_PAGE)
        page, data = Page(data[:size], *struct.unpack_from("<5xBqII", data)), data[size:]
        if not page.flags & FIRST and numbers.get(page.serial) != page.number - 1:
            raise AudioError("is damaged: Ogg pages are missing")
        if _checksum(page.data) != page.data[22:26]:
            raise AudioError("is damaged: an Ogg page fails its checksum")
        numbers[page.serial] = page.number
        yield page
    if data and not (page and page.flags & LAST):
        raise AudioError(NO_LAST_PAGE)
    if re.search(b"OggS", data):
        raise AudioError("is damaged: other data lies between its Ogg streams")


def _checksum(page: memoryview | bytearray) -> bytes:
    """Ogg's is zlib's with the bits in the other order, and without the inversions."""
    blank = b"".join([page[:22], bytes(4), page[26:]]).translate(_REVERSED)
    return (zlib.crc32(blank, 0xFFFFFFFF) ^ 0xFFFFFFFF).to_bytes(4, "big").translate(_REVERSED)


def _opus_counts(pages: list[Page]) -> Iterator[int]:
    """The granules in the packets that end in each page."""
    head = b""
    for page in pages:
        count, at, body = 0, 0, bytes(page.body)
        for lace in page.data[27 : 27 + page.data[26]]:
            head, at = head or body[at : at + min(lace, 2)], at + lace
            if lace < 255 and head:
                count += _OPUS_FRAMES[head[0] >> 3] * (1, 2, 2, head[-1] & 63)[head[0] & 3]
                head = b""
        yield count


def _mended_opus(pages: list[Page]) -> bytes:
    """With granule positions that count its packets, a mark on the last page, and 48 kHz for an unknown rate."""
    first = 1 + next((i for i, page in enumerate(pages) if i and page.data[26 + page.data[26]] < 255), len(pages))
    copies = [bytearray(page.data) for page in pages]
    if not any(pages[0].body[12:16]):
        struct.pack_into("<I", copies[0], 27 + copies[0][26] + 12, 48000)
    total = drift = 0
    for page, copy, count in zip(pages[first:], copies[first:], _opus_counts(pages[first:]), strict=True):
        total += min(max(page.granule - drift - total, 0), count) if page.flags & LAST else count
        if count:
            drift = page.granule - total
            struct.pack_into("<q", copy, 6, total)
    copies[-1][5] |= LAST
    for page, copy in zip(pages, copies, strict=True):
        if copy != page.data:
            copy[22:26] = _checksum(copy)
    return b"".join(copies)


def is_lone_vorbis_packet(data: memoryview) -> bool:
    """Whether a single packet follows the three headers, as in the last piece that FFmpeg's segment muxer may leave."""
    if data[28:35] != b"\1vorbis" or len(data) > 1 << 16:
        return False
    pages = list(_pages(data))
    return (
        pages[-1].granule > 0 and sum(lace < 255 for page in pages for lace in page.data[27 : 27 + page.data[26]]) == 4
    )


def for_libsndfile(data: memoryview) -> list[bytes]:
    """A chain's streams. Nothing for other codecs than Vorbis and Opus, for video, and for a lone packet."""
    streams: list[list[Page]] = []
    for page in _pages(data):
        streams += [[]] if page.flags & FIRST else []
        streams[-1].append(page)
    if not re.match(b"\1vorbis|OpusHead", streams[0][0].body) or (len(streams[0]) == 1 < len(streams)):
        return []
    if len(streams) == 1 and is_lone_vorbis_packet(data):
        return []
    return [
        _mended_opus(pages) if _is_plain_opus(pages[0].body) else b"".join(page.data for page in pages)
        for pages in streams
    ]


def _is_plain_opus(header: memoryview) -> bool:
    return header[:8] == b"OpusHead" and header[18:19] == b"\0"
