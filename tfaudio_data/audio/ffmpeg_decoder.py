"""What libsndfile does not read, through PyAV. native/ffmpeg/ has the same rules."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import containers, ogg_pages
from .limits import NO_MEMORY, UNCOUNTABLE_MPEG, AudioError, NeedsPacking, Passing, check_format

_NAMED = ("mov", "matroska", "ogg", "flac")  # FFmpeg has our names for these


def _samples(frame: Any) -> np.ndarray:
    values = frame.to_ndarray()
    values = values.T if frame.format.is_planar else values.reshape(frame.samples, -1)
    if values.dtype == np.uint8:
        return (values.astype(np.float32) - 128) / 128
    with np.errstate(over="ignore"):
        return values.astype(np.float32) / (1 if values.dtype.kind == "f" else 2.0 ** (8 * values.itemsize - 1))


def _decoder(av: Any, stream: Any) -> Any:
    if stream.codec_context is None:
        raise AudioError("holds audio in a codec that FFmpeg does not decode")
    if stream.codec_context.name != "opus":
        return stream.codec_context
    decoder = av.CodecContext.create("libopus", "r")
    decoder.extradata, decoder.options = stream.codec_context.extradata, {"request_sample_fmt": "flt"}
    return decoder


def _frames(av: Any, file: Any, may_be_partial: bool) -> Iterator[Any]:
    """The packets before the first frame, and the last one, may be parts of packets."""
    if not file.streams.audio:
        raise AudioError("has no audio stream")
    decoder, has_failed, has_begun = _decoder(av, file.streams.audio[0]), False, False
    for number, packet in enumerate(file.demux(file.streams.audio[0])):
        if not number and packet.size and decoder.name == "libopus" and file.format.name.startswith("matroska"):
            packet = av.Packet(bytes(packet))  # without the CodecDelay, which FFmpeg 5 wrote too short
        if has_failed and ((has_begun and packet.size) or not may_be_partial):
            raise AudioError(f"is cut short or damaged: its {decoder.name} audio cannot be decoded")
        try:
            frames, has_failed = decoder.decode(packet), False
        except av.error.MemoryError:
            raise
        except av.FFmpegError:
            frames, has_failed = [], True
        has_begun |= bool(frames)
        yield from frames
    if not has_begun:
        raise AudioError(f"is empty or damaged: none of its {decoder.name} audio can be decoded")


def _faded_in(av: Any, file: Any) -> list[Any]:
    """A lone Vorbis packet. Its first byte alone is a silent block of the same size."""
    packet, decoder = bytes(next(file.demux())), file.streams.audio[0].codec_context
    decoder.decode(av.Packet(packet[:1]))
    return decoder.decode(av.Packet(packet))


def blocks(container: str, data: memoryview, takes_mpeg: bool = False) -> Iterator[tuple[np.ndarray, int]]:
    """The first audio stream, as float32 [samples, channels] with their rate. `container` is `identify`'s name."""
    import av  # noqa: PLC0415

    containers.check_whole(container, data)
    name = container if container in _NAMED else None
    # With no protocol allowed, a playlist cannot make FFmpeg open other files or hosts.
    options = {"protocol_whitelist": "none", **({"err_detect": "crccheck+explode"} if name == "flac" else {})}
    try:
        with av.open(io.BytesIO(data), "r", name, options=options, metadata_errors="ignore") as file:
            if file.format.name == "mp3" and not takes_mpeg:
                raise NeedsPacking(UNCOUNTABLE_MPEG)
            is_lone = name == "ogg" and ogg_pages.is_lone_vorbis_packet(data)
            for frame in _faded_in(av, file) if is_lone else _frames(av, file, may_be_partial=name != "flac"):
                check_format(frame.sample_rate, len(frame.layout.channels))
                yield _samples(frame), frame.sample_rate
    except MemoryError:
        raise Passing(NO_MEMORY) from None
    except (av.FFmpegError, OSError) as error:
        cause = (
            containers.NOT_AUDIO if container == "other" else f"is damaged: FFmpeg cannot read it ({error.strerror})"
        )
        raise AudioError(cause) from None
