"""A stream of MPEG audio frames: where it starts and ends. native/mp3/mp3.c has the same rules."""

import re
from typing import NamedTuple

from .limits import CHANGES_FORMAT, AudioError

SEARCH_BYTES = 4096  # for the first frame of a stream that starts inside one


class Frame(NamedTuple):
    size: int
    samples: int
    kind: int
    xing_at: int  # from its start


_KBITS = (
    (0, 32, 64, 96, 128, 160, 192, 224, 256, 288, 320, 352, 384, 416, 448),  # MPEG-1, layer I
    (0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),  # II
    (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),  # III
    (0, 32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256),  # MPEG-2 and 2.5, layer I
    (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),  # II and III
)


def id3_size(data: memoryview) -> int:
    """Of the ID3v2 tag at the start; 0 if there is none."""
    if len(data) < 10 or data[:3] != b"ID3":
        return 0
    size = sum((byte & 127) << 7 * (3 - i) for i, byte in enumerate(data[6:10]))
    return min(len(data), size + (20 if data[5] & 16 else 10))


def _frame(data: memoryview, at: int) -> Frame | None:
    header = int.from_bytes(data[at : at + 4], "big")
    version, layer, bitrate, rate = header >> 19 & 3, 4 - (header >> 17 & 3), header >> 12 & 15, header >> 10 & 3
    if header >> 21 != 0x7FF or version == 1 or layer > 3 or bitrate in (0, 15) or rate == 3:
        return None
    mpeg1, mono, slot = version == 3, header >> 6 & 3 == 3, 4 if layer == 1 else 1
    samples = 384 if layer == 1 else 1152 if mpeg1 or layer == 2 else 576
    hertz = (44100, 48000, 32000)[rate] >> {3: 0, 2: 1, 0: 2}[version]
    slots = samples // slot * 125 * _KBITS[layer - 1 if mpeg1 else 3 + (layer > 1)][bitrate] // hertz
    size = (slots + (header >> 9 & 1)) * slot
    return Frame(size, samples, header & 0x1E0C00 | mono, ((36, 21) if mpeg1 else (21, 13))[mono])


def _skip_tags(data: memoryview, at: int) -> int:
    """Steps over tags, and the zeros that taggers leave."""
    while at < len(data) and data[at] != 0xFF:
        size = id3_size(data[at:]) or (128 if data[at : at + 3] == b"TAG" and at + 128 <= len(data) else 0)
        if not size and data[at]:
            break
        at += size or 1
    return at


def _is_run(data: memoryview, at: int) -> bool:
    """Whether three frames of one kind follow each other, which other data hardly imitates."""
    kinds = set()
    for _ in range(3):
        if not (frame := _frame(data, at)):
            return False
        kinds.add(frame.kind)
        at += frame.size
    return len(kinds) == 1


def _find_run(data: memoryview, start: int, stop: int) -> int | None:
    places = (start + sync.start() for sync in re.finditer(b"\xff", data[start:stop]))
    return next((at for at in places if _is_run(data, at)), None)


def first_frame(data: memoryview, may_search: bool) -> int | None:
    """Its offset."""
    start = _skip_tags(data, 0)
    if first := _frame(data, start):
        second = _frame(data, after := _skip_tags(data, start + first.size))
        if xing_tag(data[start:]) or after == len(data) or (second and second.kind == first.kind):
            return start
    return _find_run(data, start, start + SEARCH_BYTES) if may_search else None


def borders_of(data: memoryview) -> tuple[list[int], Frame, bool]:
    """Where each whole frame starts and the last one ends, the first frame, and whether a part of one follows."""
    at = first_frame(data, may_search=True)
    if at is None or not (first := _frame(data, at)):
        raise AudioError("is damaged: it does not start with an MP3 frame")
    borders, end = [], 0
    while (frame := _frame(data, at)) and frame.kind == first.kind and at + frame.size <= len(data):
        borders.append(at)
        at = _skip_tags(data, end := at + frame.size)
    if (run := _find_run(data, at, len(data))) is not None:
        raise AudioError(CHANGES_FORMAT if run == at else "is damaged: other data lies between its MP3 frames")
    if not borders:
        raise AudioError("is cut short: it ends inside its first MP3 frame")
    return [*borders, end], first, bool(frame and frame.kind == first.kind)


def xing_tag(data: memoryview) -> tuple[int | None, int] | None:
    """The number of frames that the first frame claims, if it does, and the encoder's delay in samples."""
    frame = _frame(data, 0)
    tag = bytes(data[frame.xing_at : frame.xing_at + 156]) if frame else b""
    if tag[:4] not in (b"Xing", b"Info"):
        return None
    flags = tag[7] if len(tag) >= 12 else 0
    lame = tag[8 + sum(size for bit, size in enumerate((4, 4, 100, 4)) if flags >> bit & 1) :]
    delay = int.from_bytes(lame[21:23], "big") >> 4 if len(lame) >= 24 and lame[0] else 0
    return int.from_bytes(tag[8:12], "big") if flags & 1 else None, delay


def _without_lost_reservoir(frames: memoryview) -> bytearray:
    """Silences the first frames if their data begins before the file does, as in a piece of a longer one.

    libmpg123 would print errors, and lose the data that these frames hold for the next.
    """
    data, at, held = bytearray(frames), 0, 0
    while held < 511 and (frame := _frame(frames, at)) and data[at + 1] & 6 == 2:  # layer III
        side, bits = at + (4 if data[at + 1] & 1 else 6), 9 if data[at + 1] & 8 else 8
        end = frame.xing_at + side - 4
        if end > at + frame.size:
            break
        if int.from_bytes(data[side : side + 2], "big") >> 16 - bits > held:
            data[side:end] = (held << 16 - bits).to_bytes(2, "big").ljust(end - side, b"\0")
        held, at = held + at + frame.size - end, at + frame.size
    return data


def for_libsndfile(data: memoryview) -> tuple[bytes, int | None]:
    """What to give to libsndfile, and the number of samples where it has no right Xing header to go by."""
    borders, first, stops_inside = borders_of(data)
    count, frames = len(borders) - 1, data[borders[0] : borders[-1]]
    if tag := xing_tag(frames):
        claimed = -2 if tag[0] is None else tag[0]
        if count < claimed + stops_inside:
            raise AudioError(f"is cut short: it holds {count - 1} MP3 frames, but its header says {claimed}")
        if count <= claimed + 1:  # encoders differ on whether the header's own frame counts
            return bytes(frames), None
        frames, count = data[borders[1] : borders[-1]], count - 1
    if not (frame := _frame(frames, 0)):
        raise AudioError("holds no samples")
    # The zeros lift libsndfile's guess of the length, where it stops, above the true one.
    return bytes(_without_lost_reservoir(frames)) + bytes((count + 1) * (frame.size + 4)), count * first.samples
