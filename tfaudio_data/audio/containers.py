"""What a file is, and whether it is whole, checked where libsndfile or FFmpeg would misread in silence.

The `soundfile` decoder uses this. The native decoders apply the same rules, in C.
"""

import re
import struct
from typing import NamedTuple

from .limits import MAX_MISSING, AudioError
from .mp3_frames import first_frame, id3_size

PCM, FLOAT, MPEG, EXTENSIBLE = 1, 3, 0x55, 0xFFFE
NOT_AUDIO = "is not audio in a known format, or its header is damaged"
_MAGIC = {
    "flac": rb"fLaC",
    "ogg": rb"OggS",
    "wav": rb"(RIFF|RF64)....WAVE",
    "mov": rb"....(ftyp|moov|mdat|wide|free)",
    "matroska": rb"\x1a\x45\xdf\xa3",
    "aiff": rb"FORM....AIF",
    "sphere": rb"NIST_1A",
    "video": rb"RIFF|FLV|0&\xb2u|\0\0\x01\xba|(G.{187}){2}G",  # may hold MP3 frames, but is no MP3
}
_KINDS = re.compile(b"|".join(b"(?P<%s>%s)" % (name.encode(), magic) for name, magic in _MAGIC.items()), re.DOTALL)


def identify(data: memoryview) -> tuple[str, memoryview]:
    """The container, by the first bytes, and the data without leading tags."""
    if not data:
        raise AudioError("is empty (0 bytes)")
    while size := id3_size(data):
        data = data[size:]
    if data[:23] == b"version https://git-lfs":
        raise AudioError("is a Git LFS pointer, not the audio itself; run `git lfs pull`")
    if (claimed := _claimed_size(data)) > len(data) + MAX_MISSING:
        raise _cut_short(data, claimed)
    if found := _KINDS.match(data):
        return str(found.lastgroup), data
    return "other" if first_frame(data, may_search=False) is None else "mp3", data


def _claimed_size(data: memoryview) -> int:
    """Of an AIFF or an uncompressed NIST SPHERE file; otherwise 0."""
    if data[:4] == b"FORM":
        size = int.from_bytes(data[4:8], "big")
        return 0 if 0x7F000000 <= size <= 0x7F010000 else 8 + size  # SoX writes that to a pipe
    if data[:7] != b"NIST_1A":
        return 0
    header = bytes(data[:1024])
    sizes = dict(re.findall(rb"\n(sample_count|sample_n_bytes|channel_count) -i (\d{1,18})", header))
    if len(sizes) == 3 and b"embedded" not in header:
        return 1024 + int(sizes[b"sample_count"]) * int(sizes[b"sample_n_bytes"]) * int(sizes[b"channel_count"])
    return 0


class Wav(NamedTuple):
    encoding: int
    channels: int
    rate: int
    width: int  # bytes per sample
    payload: memoryview
    is_short: bool  # by a few samples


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
    encoding, channels, rate, _, frame_size, bits = struct.unpack_from("<HHIIHH", chunks[b"fmt "])
    if size > len(payload) + MAX_MISSING * frame_size * (frame_size <= 64):
        raise AudioError(f"is cut short: it holds {len(payload)} bytes of audio, but its header says {size}")

    if encoding == EXTENSIBLE and len(chunks[b"fmt "]) >= 26:
        encoding = int.from_bytes(chunks[b"fmt "][24:26], "little")
    width = (bits + 7) // 8
    widths = {PCM: (1, 2, 3, 4), FLOAT: (4, 8)}.get(encoding)
    if widths and (width not in widths or frame_size != width * channels):
        raise AudioError("is damaged: the sample sizes in its WAV header disagree")
    return Wav(encoding, channels, rate, width, payload[:size], size > len(payload))


def _cut_short(data: memoryview, claimed: int) -> AudioError:
    return AudioError(f"is cut short: it holds {len(data)} bytes, but its header says {claimed}")


def flac_origin(data: memoryview) -> tuple[bool, bool]:
    """Whether FFmpeg wrote it, and whether its first frame is not number 0."""
    at, is_last, is_from_ffmpeg = 4, False, False
    while not is_last and at + 4 <= len(data):
        is_from_ffmpeg |= data[at] & 127 == 4 and bytes(data[at + 8 : at + 14]).startswith((b"Lavf", b"ffmpeg"))
        is_last, at = data[at] > 127, at + 4 + int.from_bytes(data[at + 1 : at + 4], "big")
    return is_from_ffmpeg, any(data[at + 4 : at + 5])


def _check_mp4(data: memoryview) -> None:
    at, boxes = 0, set()
    while at + 8 <= len(data):
        size, name = struct.unpack_from(">I4s", data, at)
        if size == 1 and at + 16 <= len(data):
            size = int.from_bytes(data[at + 8 : at + 16], "big")
        boxes.add(name)
        if size < 8:
            break
        if (at := at + size) > len(data) and name in (b"moov", b"mdat") and b"moof" not in boxes:
            raise _cut_short(data, at)
    if b"moov" not in boxes:
        raise AudioError("is cut short or unfinished: it is MP4 without an index (the moov box)")


def _number_size(data: memoryview, at: int) -> int:
    """Of the EBML number at `at`; 0 if there is none."""
    size = 9 - data[at].bit_length() if at < len(data) and data[at] else 0
    return size if at + size <= len(data) else 0


def _check_matroska(data: memoryview) -> None:
    segment, cluster = b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"
    at, end, is_stream = 0, len(data), False
    while at < end:
        id_size = _number_size(data, at)
        size_size = id_size and _number_size(data, at + id_size)
        if not size_size or id_size > 4:
            break
        name, unknown = bytes(data[at : at + id_size]), (1 << 7 * size_size) - 1
        at += id_size + size_size
        size = int.from_bytes(data[at - size_size : at], "big") & unknown
        if name == segment and not (is_stream := size == unknown) and (end := at + size) > len(data):
            raise _cut_short(data, end)
        at += 0 if name in (segment, cluster) else size
    if at != end and not (is_stream and end - at < 12):  # a stream may stop anywhere
        raise AudioError("is cut short or damaged: its Matroska elements break off")


def check_whole(container: str, data: memoryview) -> None:
    """FFmpeg reads what there is of MP4, Matroska and AVI, and says nothing."""
    if container == "mov":
        _check_mp4(data)
    elif container == "matroska":
        _check_matroska(data)
    elif (
        data[:4] == b"RIFF"
        and data[8:12] == b"AVI "
        and len(data) < (size := int.from_bytes(data[4:8], "little")) < 2**32 - 1
    ):
        raise _cut_short(data, size + 8)
