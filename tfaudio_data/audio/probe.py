"""The exact length of encoded audio: from its header where that can be trusted, else by decoding."""

from typing import NamedTuple

from . import containers, soundfile_decoder
from .codecs import Codec
from .decoding import decode
from .limits import AudioError, check_format
from .mp3_spans import Mp3Frames, Window

# Only digital silence packs tighter. Beyond it, the claim of a header is checked before memory is spent on it.
MAX_SAMPLES_PER_BYTE = 200
LONG_MP3_BYTES = 1 << 21  # from here on, frames are counted rather than decoded

# By libsndfile's subtype or format: for one stream, and for a chain.
_CODECS = {
    "VORBIS": (Codec.VORBIS, Codec.VORBIS_CHAIN),
    "OPUS": (Codec.OPUS, Codec.OPUS_CHAIN),
    "WAV": (Codec.WAV,) * 2,
    "AIFF": (Codec.AIFF,) * 2,
    "NIST": (Codec.SPHERE,) * 2,
}


class Probe(NamedTuple):
    num_samples: int
    sample_rate: int
    channels: int
    codec: Codec = Codec.OTHER
    window: Window | None = None  # the part of the bytes that is enough for a span


def _by_decoding(data: memoryview, codec: Codec) -> Probe:
    samples, rate = decode(data)
    return Probe(len(samples), rate, samples.shape[1], codec)


def _of_mp3(data: memoryview, stream: soundfile_decoder.Stream) -> Probe:
    codec = Codec.MP3_FRAMES if stream.num_samples else Codec.MP3
    if len(data) < LONG_MP3_BYTES:
        return _by_decoding(data, codec)
    with stream.open() as file:
        num_samples = stream.num_samples or min(file.frames, Mp3Frames(memoryview(stream.data)).num_samples)
        return Probe(num_samples, file.samplerate, file.channels, codec)


def _by_header(data: memoryview) -> Probe | None:
    container, body = containers.identify(data)
    if container == "flac":
        if len(body) < 42:
            return None
        packed = int.from_bytes(body[18:26], "big")
        codec = Codec.FLAC16 if packed >> 36 & 31 == 15 and len(body) == len(data) else Codec.FLAC
        total = packed & 0xFFFFFFFFF
        return Probe(total, packed >> 44, (packed >> 41 & 7) + 1, codec) if total else None
    if container == "wav" and (wav := containers.parse_wav(body)).encoding in (containers.PCM, containers.FLOAT):
        check_format(wav.rate, wav.channels)
        plain = wav.width == 2 and body[:4] == b"RIFF" and int.from_bytes(body[4:8], "little") + 8 == len(data)
        codec = Codec.WAV16 if plain else Codec.WAV
        return Probe(len(wav.payload) // (wav.width * wav.channels), wav.rate, wav.channels, codec)

    streams = soundfile_decoder.split(data)
    if streams[0].is_mp3:
        return _of_mp3(data, streams[0])
    total, formats = 0, set()
    for stream in streams:
        with stream.open() as file:
            total += file.frames
            formats.add((file.samplerate, file.channels))
            codec = (_CODECS.get(file.subtype) or _CODECS.get(file.format, (Codec.OTHER,) * 2))[len(streams) > 1]
    if len(formats) > 1:
        raise AudioError(containers.CHANGES_FORMAT)
    return Probe(total, *formats.pop(), codec)


def probe(data: memoryview) -> Probe:
    found = _by_header(data)
    if found is None:
        found = _by_decoding(data, Codec.FLAC)
    elif found.num_samples > MAX_SAMPLES_PER_BYTE * len(data):
        try:
            decode(data, found.num_samples - 1, 1)
        except AudioError:
            found = _by_decoding(data, found.codec)
    check_format(found.sample_rate, found.channels)
    if not found.num_samples:
        raise AudioError("holds no samples")
    return found
