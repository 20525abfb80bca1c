"""The exact length of encoded audio: from its header where that can be trusted, else by decoding."""

from enum import IntEnum
from typing import NamedTuple

from . import containers, native_decoder, soundfile_decoder
from .limits import AudioError, check_format

# Only digital silence packs tighter. Beyond it, the claim of a header is checked before memory is spent on it.
MAX_SAMPLES_PER_BYTE = 200


class Codec(IntEnum):
    """The plain cases, which any decoder reads right, and the rest."""

    OTHER = 0
    WAV16 = 1
    FLAC16 = 2
    VORBIS = 3
    MP3 = 4


class Probe(NamedTuple):
    num_samples: int
    sample_rate: int
    channels: int
    codec: Codec = Codec.OTHER


def _by_decoding(data: memoryview) -> Probe:
    samples, rate = (native_decoder if native_decoder.library() else soundfile_decoder).decode(data)
    return Probe(len(samples), rate, samples.shape[1])


def _by_header(data: memoryview) -> Probe | None:
    container, body = containers.identify(data)
    if container == "flac":
        if len(body) < 42:
            return None
        packed = int.from_bytes(body[18:26], "big")
        codec = Codec.FLAC16 if packed >> 36 & 31 == 15 and len(body) == len(data) else Codec.OTHER
        total = packed & 0xFFFFFFFFF
        return Probe(total, packed >> 44, (packed >> 41 & 7) + 1, codec) if total else None
    if container == "wav" and (wav := containers.parse_wav(body)).encoding in (containers.PCM, containers.FLOAT):
        check_format(wav.rate, wav.channels)
        plain = wav.width == 2 and body[:4] == b"RIFF" and int.from_bytes(body[4:8], "little") + 8 == len(data)
        codec = Codec.WAV16 if plain else Codec.OTHER
        return Probe(len(wav.payload) // (wav.width * wav.channels), wav.rate, wav.channels, codec)

    streams = soundfile_decoder.split(data)
    if streams[0].is_mp3:
        return _by_decoding(data)._replace(codec=Codec.OTHER if streams[0].num_samples else Codec.MP3)
    total, formats = 0, set()
    for stream in streams:
        with stream.open() as file:
            total += file.frames
            formats.add((file.samplerate, file.channels))
            codec = Codec.VORBIS if file.subtype == "VORBIS" and len(streams) == 1 else Codec.OTHER
    if len(formats) > 1:
        raise AudioError(containers.CHANGES_FORMAT)
    return Probe(total, *formats.pop(), codec)


def probe(data: memoryview) -> Probe:
    found = _by_header(data)
    if found is None or found.num_samples > MAX_SAMPLES_PER_BYTE * len(data):
        found = _by_decoding(data)
    check_format(found.sample_rate, found.channels)
    if not found.num_samples:
        raise AudioError("holds no samples")
    return found
