"""The structure of WAV, Ogg and MP3 files, checked where libsndfile would misread in silence.

The index and the `soundfile` decoder use this. The native decoders apply the same rules, in C.
"""

import re
import struct
from typing import NamedTuple

from .limits import AudioError

PCM, FLOAT, MPEG, EXTENSIBLE = 1, 3, 0x55, 0xFFFE
CHANGES_FORMAT = "changes its sample rate or channel count midway"
NEEDS_PACKING = "is M4A or WebM, which has to be converted first, with `tfaudio-data pack`"
NOT_AUDIO = "is not audio in a known format, or its header is damaged"


def id3_size(data: memoryview) -> int:
    """Of the ID3v2 tag at the start; 0 if there is none."""
    if len(data) < 10 or data[:3] != b"ID3":
        return 0
    size = sum((byte & 127) << 7 * (3 - i) for i, byte in enumerate(data[6:10]))
    return min(len(data), size + (20 if data[5] & 16 else 10))


def identify(data: memoryview) -> tuple[str, memoryview]:
    """The container, by the first bytes, and the data without leading tags."""
    if not data:
        raise AudioError("is empty (0 bytes)")
    while size := id3_size(data):
        data = data[size:]
    if data[:23] == b"version https://git-lfs":
        raise AudioError("is a Git LFS pointer, not the audio itself; run `git lfs pull`")
    head = bytes(data[:12])
    if head[4:8] == b"ftyp" or head[:4] == b"\x1a\x45\xdf\xa3":
        raise AudioError(NEEDS_PACKING)
    if head[:4] in (b"RIFF", b"RF64") and head[8:] == b"WAVE":
        return "wav", data
    if head[:4] in (b"fLaC", b"OggS"):
        return "flac" if head[:4] == b"fLaC" else "ogg", data
    if _mp3_frame(data, _skip_tags(data, 0)):
        return "mp3", data
    if _claimed_size(data) > len(data):
        raise AudioError(f"is cut short: it holds {len(data)} bytes, but its header says {_claimed_size(data)}")
    return "other", data


def _claimed_size(data: memoryview) -> int:
    """Of an AIFF or an uncompressed NIST SPHERE file; otherwise 0."""
    header = bytes(data[:1024])
    if header.startswith(b"FORM"):
        return 8 + int.from_bytes(header[4:8], "big")
    sizes = dict(re.findall(rb"\n(sample_count|sample_n_bytes|channel_count) -i (\d{1,18})", header))
    if header.startswith(b"NIST_1A") and len(sizes) == 3 and b"embedded" not in header:
        return 1024 + int(sizes[b"sample_count"]) * int(sizes[b"sample_n_bytes"]) * int(sizes[b"channel_count"])
    return 0


class Wav(NamedTuple):
    encoding: int
    channels: int
    rate: int
    width: int  # bytes per sample
    payload: memoryview


def parse_wav(data: memoryview) -> Wav:
    chunks, at = {}, 12
    while True:
        if at + 8 > len(data):
            raise AudioError("is cut short: its WAV header has no data chunk")
        name, size = struct.unpack_from("<4sI", data, at)
        if name == b"data":
            break
        if name in (b"fmt ", b"ds64") and 16 <= size <= len(data) - at - 8:
            chunks[name] = data[at + 8 : at + 8 + size]
        at += 8 + size + size % 2
    if b"fmt " not in chunks:
        raise AudioError("is damaged: its WAV header has no format chunk")

    payload = data[at + 8 :]
    long_size = int.from_bytes(chunks.get(b"ds64", b"")[8:16], "little")
    unfinished = not size and int.from_bytes(data[4:8], "little") + 8 != len(data)
    if size == 0xFFFFFFFF and long_size:
        size = long_size
    elif unfinished or size >= 0xFFFFFFFE or 0x7FFF0000 <= size <= 0x80000000:  # written to a pipe
        size = len(payload)
    if size > len(payload):
        raise AudioError(f"is cut short: it holds {len(payload)} bytes of audio, but its header says {size}")

    encoding, channels, rate, _, frame_size, bits = struct.unpack_from("<HHIIHH", chunks[b"fmt "])
    if encoding == EXTENSIBLE and len(chunks[b"fmt "]) >= 26:
        encoding = int.from_bytes(chunks[b"fmt "][24:26], "little")
    width = (bits + 7) // 8
    widths = {PCM: (1, 2, 3, 4), FLOAT: (4, 8)}.get(encoding)
    if widths and (width not in widths or frame_size != width * channels):
        raise AudioError("is damaged: the sample sizes in its WAV header disagree")
    return Wav(encoding, channels, rate, width, payload[:size])


def ogg_streams(data: memoryview) -> list[memoryview]:
    """The streams of a chain, each whole."""
    streams = []
    while data[:4] == b"OggS":
        at, flags, expected = 0, 0, None
        while not flags & 4:
            if data[at : at + 4] != b"OggS" or at + 27 > len(data):
                break
            flags, number, count = struct.unpack_from("<5xB12xI4xB", data, at)
            if data[at + 14 : at + 18] != data[14:18]:
                raise AudioError("holds several Ogg streams at once; extract the audio stream first")
            if expected not in (None, number):
                raise AudioError("is damaged: Ogg pages are missing")
            expected = number + 1
            at += 27 + count + sum(data[at + 27 : at + 27 + count])
        if not flags & 4 or at > len(data):
            raise AudioError("is cut short or damaged: its Ogg stream has no last page")
        streams.append(data[:at])
        data = data[at:]
    if re.search(b"OggS", data):
        raise AudioError("is damaged: other data lies between its Ogg streams")
    return streams


class Frame(NamedTuple):
    size: int
    samples: int
    kind: int
    xing_at: int


_KBITS = (
    (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),  # MPEG-1, layer III
    (0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),  # MPEG-1, layer II
    (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),  # MPEG-2 and 2.5
)


def _mp3_frame(data: memoryview, at: int) -> Frame | None:
    header = int.from_bytes(data[at : at + 4], "big")
    version, layer, bitrate, rate = header >> 19 & 3, 4 - (header >> 17 & 3), header >> 12 & 15, header >> 10 & 3
    if header >> 21 != 0x7FF or version == 1 or layer not in (2, 3) or bitrate in (0, 15) or rate == 3:
        return None
    mpeg1, mono = version == 3, header >> 6 & 3 == 3
    samples = 1152 if mpeg1 or layer == 2 else 576
    hertz = (44100, 48000, 32000)[rate] >> {3: 0, 2: 1, 0: 2}[version]
    size = samples * 125 * _KBITS[3 - layer if mpeg1 else 2][bitrate] // hertz + (header >> 9 & 1)
    return Frame(size, samples, header & 0x1E0C00 | mono, at + ((36, 21) if mpeg1 else (21, 13))[mono])


def _skip_tags(data: memoryview, at: int) -> int:
    """Steps over tags, and the zeros that taggers leave."""
    while at < len(data) and data[at] != 0xFF:
        size = id3_size(data[at:]) or (128 if data[at : at + 3] == b"TAG" and at + 128 <= len(data) else 0)
        if not size and data[at]:
            break
        at += size or 1
    return at


def _is_mp3_run(data: memoryview, at: int) -> bool:
    """Whether three frames of one kind follow each other, which other data hardly imitates."""
    kinds = set()
    for _ in range(3):
        if not (frame := _mp3_frame(data, at)):
            return False
        kinds.add(frame.kind)
        at += frame.size
    return len(kinds) == 1


def mp3_borders(data: memoryview) -> tuple[list[int], Frame]:
    """Where each frame starts and the last one ends, and the first frame."""
    at = _skip_tags(data, 0)
    if not (first := _mp3_frame(data, at)):
        raise AudioError("is damaged: it does not start with an MP3 frame")
    borders, end = [], 0
    while frame := _mp3_frame(data, at):
        if frame.kind != first.kind:
            raise AudioError(CHANGES_FORMAT)
        borders.append(at)
        end = at + frame.size
        if end > len(data):
            raise AudioError("is cut short: it ends inside an MP3 frame")
        at = _skip_tags(data, end)
    if any(_is_mp3_run(data, at + sync.start()) for sync in re.finditer(b"\xff", data[at:])):
        raise AudioError("is damaged: other data lies between its MP3 frames")
    return [*borders, end], first._replace(xing_at=first.xing_at - borders[0])


def xing_tag(data: memoryview) -> tuple[int | None, int] | None:
    """The number of frames that the first frame claims, if it does, and the encoder's delay in samples."""
    frame = _mp3_frame(data, 0)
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
    while held < 511 and (frame := _mp3_frame(frames, at)) and data[at + 1] & 6 == 2:  # layer III
        side, bits = at + (4 if data[at + 1] & 1 else 6), 9 if data[at + 1] & 8 else 8
        end = frame.xing_at + side - at - 4
        if end > at + frame.size:
            break
        if int.from_bytes(data[side : side + 2], "big") >> 16 - bits > held:
            data[side:end] = (held << 16 - bits).to_bytes(2, "big").ljust(end - side, b"\0")
        held, at = held + at + frame.size - end, at + frame.size
    return data


def mp3_stream(data: memoryview) -> tuple[bytes, int | None]:
    """What to give to libsndfile, and the number of samples where it has no right Xing header to go by."""
    borders, first = mp3_borders(data)
    count, frames = len(borders) - 1, data[borders[0] : borders[-1]]
    if tag := xing_tag(frames):
        claimed = -2 if tag[0] is None else tag[0]
        if count < claimed:
            raise AudioError(f"is cut short: it holds {count - 1} MP3 frames, but its header says {claimed}")
        if count <= claimed + 1:  # encoders differ on whether the header's own frame counts
            return bytes(frames), None
        frames, count = data[borders[1] : borders[-1]], count - 1
    if not (frame := _mp3_frame(frames, 0)):
        raise AudioError("holds no samples")
    # The zeros lift libsndfile's guess of the length, where it stops, above the true one.
    return bytes(_without_lost_reservoir(frames)) + bytes((count + 1) * (frame.size + 1)), count * first.samples
