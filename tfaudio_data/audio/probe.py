"""The exact length of encoded audio, and what it is."""

from typing import NamedTuple

from . import containers, mp3_frames, native_decoder, soundfile_decoder
from .codecs import Codec, Measure
from .limits import AudioError, check_format
from .mp3_spans import Window

_CODECS = {"wav": Codec.WAV, "aiff": Codec.AIFF, "sphere": Codec.SPHERE, "mov": Codec.MP4, "matroska": Codec.MATROSKA}


class Probe(NamedTuple):
    num_samples: int
    sample_rate: int
    channels: int
    codec: Codec = Codec.OTHER
    window: Window | None = None  # the part of the bytes that is enough for a span
    remark: str = ""  # on what is odd about audio that is read all the same


def _of_pcm(wav: containers.Wav, is_plain: bool) -> Probe:
    check_format(wav.rate, wav.channels)
    codec = Codec.WAV16 if is_plain and wav.width == 2 and not wav.is_short else Codec.WAV
    remark = "is a few samples shorter than its WAV header says; what there is, is used" * wav.is_short
    return Probe(len(wav.payload) // (wav.width * wav.channels), wav.rate, wav.channels, codec, remark=remark)


def _codec(container: str, body: memoryview, found: Measure, is_tagged: bool) -> Codec:
    if container == "flac":
        packed = int.from_bytes(body[18:26], "big")
        is_plain = packed >> 36 & 31 == 15 and packed & 0xFFFFFFFFF == found.num_samples and not is_tagged
        return Codec.FLAC16 if is_plain else Codec.FLAC
    if container == "ogg" and body[28:35] == b"\1vorbis":
        return Codec.VORBIS if found.is_plain else Codec.VORBIS_CHAIN
    if container == "ogg" and body[28:36] == b"OpusHead":
        return Codec.OPUS if found.is_plain else Codec.OPUS_CHAIN
    if container == "mp3" or (container == "other" and mp3_frames.first_frame(body, may_search=True) is not None):
        return Codec.MP3 if found.is_plain else Codec.MP3_FRAMES
    return _CODECS.get(container, Codec.OTHER)


def probe(data: memoryview) -> Probe:
    container, body = containers.identify(data)
    if container == "wav" and (wav := containers.parse_wav(body)).encoding in (containers.PCM, containers.FLOAT):
        result = _of_pcm(wav, body[:4] == b"RIFF" and int.from_bytes(body[4:8], "little") + 8 == len(data))
    else:
        found = (native_decoder if native_decoder.library() else soundfile_decoder).measure(data)
        codec = _codec(container, body, found, len(body) < len(data))
        result = Probe(found.num_samples, found.sample_rate, found.channels, codec, remark=found.remark)
    if not result.num_samples:
        raise AudioError("holds no samples")
    return result
