"""Decoding in Python, with libsndfile and FFmpeg, for machines without a C compiler."""

import io
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import soundfile

from . import containers, ffmpeg_decoder, mp3_frames, ogg_pages
from .codecs import Measure
from .limits import CHANGES_FORMAT, MAX_MISSING, AudioError, check_format, check_length, check_samples

UNKNOWN_LENGTH = 2**63 - 1
BLOCK_VALUES = 1 << 18
# Only digital silence packs tighter. Beyond it, the claim of a header is checked before memory is spent on it.
MAX_SAMPLES_PER_BYTE = 200


class _File(soundfile.SoundFile):
    """soundfile seeks after every read, which disturbs MP3 and fails at the end of a FLAC without a length."""

    def seekable(self) -> bool:
        return False


class _Stream(NamedTuple):
    """What libsndfile can read whole."""

    data: bytes | memoryview
    is_mp3: bool = False
    num_samples: int | None = None  # where libsndfile's own figure is wrong

    def open(self) -> soundfile.SoundFile:
        try:
            file = _File(io.BytesIO(self.data))
        except soundfile.SoundFileError:
            if self.data[:4] == b"fLaC":
                raise AudioError("is damaged, or a kind of FLAC that only the native decoder reads") from None
            raise AudioError("is damaged: its header cannot be read") from None
        check_format(file.samplerate, file.channels)
        return file


def _opens(data: memoryview) -> bool:
    if len(data) < 2 or int.from_bytes(data[:2], "big") >= 0xFFE0:  # libsndfile would take it for MPEG audio
        return False
    try:
        with _File(io.BytesIO(data)) as file:
            return file.format != "MP3"
    except soundfile.SoundFileError:
        return False


def _reaches_end(file: soundfile.SoundFile) -> bool:
    try:
        return file.seek(file.frames - 1) >= 0
    except soundfile.SoundFileError:
        return False


def _is_flac_piece(data: memoryview) -> bool:
    """FFmpeg leaves the length of the source in the header of what it cuts by stream copy."""
    is_from_ffmpeg, starts_late = containers.flac_origin(data)
    if starts_late or not is_from_ffmpeg:
        return starts_late
    with _Stream(data).open() as file:
        return file.frames < UNKNOWN_LENGTH and not _reaches_end(file)


def _split(container: str, data: memoryview) -> list[_Stream]:
    """Nothing for what is left to FFmpeg."""
    if container == "ogg":
        return list(map(_Stream, ogg_pages.for_libsndfile(data)))
    if container == "flac":
        return [] if _is_flac_piece(data) else [_Stream(data)]
    if container == "wav":
        wav = containers.parse_wav(data)
        if wav.encoding in (containers.PCM, containers.FLOAT):
            check_format(wav.rate, wav.channels)
            # A fresh header, because libsndfile believes the sizes of an unfinished one.
            size, frame_size = min(len(wav.payload), 0xFFFFFF00), wav.width * wav.channels
            layout = struct.pack("<IHHIIHH", 16, *wav[:3], wav.rate * frame_size, frame_size, 8 * wav.width)
            header = struct.pack("<4sI8s20s4sI", b"RIFF", size + 36, b"WAVEfmt ", layout, b"data", size)
            return [_Stream(header + wav.payload)]
        if wav.encoding == containers.MPEG:
            container, data = "mp3", wav.payload
    if container not in ("mp3", "mov", "matroska", "video") and _opens(data):
        return [_Stream(data)]
    if container == "mp3" or (container == "other" and mp3_frames.first_frame(data, may_search=True) is not None):
        padded, num_samples = mp3_frames.for_libsndfile(data)
        return [_Stream(padded, True, num_samples)]
    return []


def _read(stream: _Stream, file: soundfile.SoundFile, done: int) -> Iterator[np.ndarray]:
    total = stream.num_samples or file.frames
    while done < total:
        try:
            block = file.read(min(total - done, BLOCK_VALUES // file.channels), "float32", always_2d=True)
        except soundfile.LibsndfileError as error:
            raise AudioError(f"is cut short or damaged: {error.error_string.rstrip('.')}") from None
        if not len(block):
            # The length of Ogg is a guess, and a Xing header may claim up to a frame more than there is.
            may_be_off = MAX_MISSING if file.format == "FLAC" else 1152 * (stream.is_mp3 and not stream.num_samples)
            if total == UNKNOWN_LENGTH or file.format == "OGG" or total - done <= may_be_off:
                return
            raise AudioError(f"is cut short or damaged: it decodes to {done} samples, but its header says {total}")
        done += len(block)
        yield block


def _any_blocks(data: memoryview, start: int) -> Iterator[tuple[int, np.ndarray, int]]:
    container, data = containers.identify(data)
    streams = _split(container, data)
    if not streams:
        yield from ((0, block, rate) for block, rate in ffmpeg_decoder.blocks(container, data))
    for stream in streams:
        with stream.open() as file:
            can_seek = 0 < start < file.frames < UNKNOWN_LENGTH and file.format not in ("OGG", "MP3")
            skipped = file.seek(start) if can_seek and soundfile.SoundFile.seekable(file) else 0
            yield from ((skipped, block, file.samplerate) for block in _read(stream, file, skipped))


def _blocks(data: memoryview, start: int = 0) -> Iterator[tuple[int, np.ndarray, int]]:
    """Each block of samples with its position and its rate. Those before `start` may be left out."""
    formats, position = set(), 0
    for skipped, block, rate in _any_blocks(data, start):
        formats.add((rate, block.shape[1]))
        if len(formats) > 1:
            raise AudioError(CHANGES_FORMAT)
        check_samples(block)
        yield skipped + position, block, rate
        position += len(block)


def decode(data: memoryview, start: int = 0, count: int = -1) -> tuple[np.ndarray, int]:
    """float32 [samples, channels] and the rate; of the span from `start` if `count` is not negative."""
    blocks, num_values = [], 0
    stop = start + count if count >= 0 else UNKNOWN_LENGTH
    for position, block, rate in _blocks(data, start):
        if position + len(block) > start:
            blocks.append(block[max(0, start - position) : stop - position])
            check_length(num_values := num_values + blocks[-1].size)
        if position + len(block) >= stop:
            return np.concatenate(blocks), rate
    if count >= 0 or not blocks:
        raise AudioError("ends before its span does" if count >= 0 else "holds no samples")
    return np.concatenate(blocks), rate


def measure(data: memoryview) -> Measure:
    """From the header where that can be trusted, else by decoding."""
    streams = _split(*containers.identify(data))
    is_plain = len(streams) == 1 and not streams[0].num_samples
    if is_plain and not streams[0].is_mp3:
        with streams[0].open() as file:
            if file.frames <= MAX_SAMPLES_PER_BYTE * len(data) and (file.format != "FLAC" or _reaches_end(file)):
                return Measure(file.frames, file.samplerate, file.channels, is_plain)
    found = Measure(0, 0, 0)
    for position, block, rate in _blocks(data):
        found = Measure(position + len(block), rate, block.shape[1], is_plain)
    return found
