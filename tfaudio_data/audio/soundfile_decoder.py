"""Decoding in Python, for machines without a C compiler."""

import io
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import soundfile

from . import containers
from .limits import AudioError, check_format, check_length, check_samples

UNKNOWN_LENGTH = 2**63 - 1
BLOCK_VALUES = 1 << 18


class _File(soundfile.SoundFile):
    """soundfile seeks after every read, which disturbs MP3 and fails at the end of a FLAC without a length."""

    def seekable(self) -> bool:
        return False


class Stream(NamedTuple):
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
            raise AudioError(containers.NOT_AUDIO) from None
        check_format(file.samplerate, file.channels)
        if file.format == "MP3" and not self.is_mp3:
            raise AudioError("is MPEG audio whose frames cannot be counted")
        return file


def split(data: memoryview) -> list[Stream]:
    container, data = containers.identify(data)
    if container == "ogg":
        return [Stream(stream) for stream in containers.ogg_streams(data)]
    if container == "wav":
        wav = containers.parse_wav(data)
        if wav.encoding in (containers.PCM, containers.FLOAT):
            check_format(wav.rate, wav.channels)
            # A fresh header, because libsndfile believes the sizes of an unfinished one.
            size, frame_size = min(len(wav.payload), 0xFFFFFF00), wav.width * wav.channels
            layout = struct.pack("<IHHIIHH", 16, *wav[:3], wav.rate * frame_size, frame_size, 8 * wav.width)
            header = struct.pack("<4sI8s20s4sI", b"RIFF", size + 36, b"WAVEfmt ", layout, b"data", size)
            return [Stream(header + wav.payload)]
        if wav.encoding == containers.MPEG:
            container, data = "mp3", wav.payload
    if container == "mp3":
        padded, num_samples = containers.mp3_stream(data)
        return [Stream(padded, True, num_samples)]
    return [Stream(data)]


def _blocks(stream: Stream, file: soundfile.SoundFile) -> Iterator[np.ndarray]:
    total, done = stream.num_samples or file.frames, 0
    while done < total:
        try:
            block = file.read(min(total - done, BLOCK_VALUES // file.channels), "float32", always_2d=True)
        except soundfile.LibsndfileError as error:
            raise AudioError(f"is cut short or damaged: {error.error_string.rstrip('.')}") from None
        if not len(block):
            # A Xing header may claim up to a frame more than there is.
            if total == UNKNOWN_LENGTH or (stream.is_mp3 and not stream.num_samples and total - done <= 1152):
                return
            raise AudioError(f"is cut short or damaged: it decodes to {done} samples, but its header says {total}")
        check_samples(block)
        done += len(block)
        yield block


def decode(data: memoryview, start: int = 0, count: int = -1) -> tuple[np.ndarray, int]:
    """float32 [samples, channels] and the rate; of the span from `start` if `count` is not negative."""
    blocks, formats, position, num_values = [], set(), 0, 0
    stop = start + count if count >= 0 else UNKNOWN_LENGTH
    for stream in split(data):
        with stream.open() as file:
            formats.add((rate := file.samplerate, file.channels))
            if len(formats) > 1:
                raise AudioError(containers.CHANGES_FORMAT)
            if 0 < start < file.frames < UNKNOWN_LENGTH and file.format not in ("OGG", "MP3"):
                position = file.seek(start)
                stream = stream._replace(num_samples=file.frames - start)
            for block in _blocks(stream, file):
                if position + len(block) > start:
                    blocks.append(block[max(0, start - position) : stop - position])
                    check_length(num_values := num_values + blocks[-1].size)
                position += len(block)
                if position >= stop:
                    return np.concatenate(blocks), rate
    if count >= 0 or not blocks:
        raise AudioError("ends before its span does" if count >= 0 else "holds no samples")
    return np.concatenate(blocks), rate
