"""Our FLAC decoder and the PCM path, bit for bit against `flac` and FFmpeg."""

import struct
from functools import partial

import numpy as np
import pytest
from builders import encode, program, signal
from flac_writer import bits, crc, subframe, write_flac

from tfaudio_data.audio.limits import AudioError
from tfaudio_data.audio.native_decoder import decode
from tfaudio_data.audio.probe import probe

pytestmark = pytest.mark.usefixtures("simd")


def integers(length, channels, depth, seed=0):
    """Tones, full-scale noise, silence and a stretch with wasted bits."""
    rng, top = np.random.default_rng(seed), 2 ** (depth - 1)
    samples = (signal(length, channels, seed).astype(float) * top).astype(np.int64)
    samples += rng.integers(0, 1 + (top >> 14), samples.shape)
    eighth = length // 8
    samples[eighth : 2 * eighth] = rng.integers(-top, top, (eighth, channels))
    samples[3 * eighth : 4 * eighth] = 0
    samples[5 * eighth : 6 * eighth] &= -4
    samples[6 * eighth : 7 * eighth] = np.where(np.arange(channels) % 2, -top, top - 1)
    return samples


def scaled(samples, depth):
    return (samples / 2 ** (depth - 1)).astype(np.float32)


def as_wav(samples, depth, rate=16000):
    width, channels = (depth + 7) // 8, samples.shape[1]
    shifted = (samples << 8 * width - depth) + (128 if width == 1 else 0)
    payload = shifted.astype("<i8")[..., None].view(np.uint8)[..., :width].tobytes()
    layout = struct.pack(
        "<HHIIHHHHI", 0xFFFE, channels, rate, rate * width * channels, width * channels, 8 * width, 22, depth, 0
    )
    body = b"WAVEfmt \x28\0\0\0" + layout + bytes.fromhex("0100000000001000800000aa00389b71")
    body += b"data" + struct.pack("<I", len(payload)) + payload + bytes(len(payload) % 2)
    return b"RIFF" + struct.pack("<I", len(body)) + body


def flac(wav, *options):
    return program("flac", "--stdout", "--lax", "--channel-map=none", *options, "-", stdin=wav)


def by_ffmpeg(path):
    return np.frombuffer(program("ffmpeg", "-i", path, "-f", "f32le", "-"), np.float32)


@pytest.mark.parametrize("depth", [8, 12, 16, 20, 24, 32])
@pytest.mark.parametrize("channels", [1, 2, 3, 6, 8])
def test_every_depth_and_layout_is_exact_as_flac_and_as_wav(depth, channels):
    samples = integers(40_001, channels, depth)
    wav = as_wav(samples, depth)
    for data in (wav, flac(wav, "-0"), flac(wav, "-8")):
        np.testing.assert_array_equal(decode(memoryview(data))[0], scaled(samples, depth))


@pytest.mark.parametrize("block", [16, 17, 33, 192, 255, 576, 1000, 4608, 32768, 65535])
@pytest.mark.parametrize("order", [4, 12, 32])
def test_every_block_size_and_order_is_exact(block, order):
    samples = integers(70_000, 2, 16)
    data = flac(as_wav(samples, 16), "-b", block, "-l", min(order, block - 1), "-r", "0,15", "-m")
    np.testing.assert_array_equal(decode(memoryview(data))[0], scaled(samples, 16))


@pytest.mark.parametrize("rate", [8000, 11000, 11025, 35467, 44100, 134560, 192000, 700001])
def test_every_way_to_code_the_rate_is_read(rate):
    assert decode(memoryview(flac(as_wav(integers(999, 1, 16), 16, rate))))[1] == rate


@pytest.mark.parametrize("depth", [4, 7, 15, 16, 17, 24, 30, 31, 32])
@pytest.mark.parametrize("channels", [1, 2, 5])
def test_variable_blocks_escapes_and_wild_predictors_are_exact(depth, channels):
    samples = integers(4000, channels, depth)
    data = write_flac(samples, depth, seed=depth)
    program("flac", "--test", "-", stdin=data)
    np.testing.assert_array_equal(decode(memoryview(data))[0], scaled(samples, depth))


@pytest.mark.parametrize("depth", [15, 16, 17])
@pytest.mark.parametrize("order", [8, 12, 13])
def test_wild_predictors_are_exact_around_the_limits_of_the_sixteen_bit_path(depth, order):
    samples = integers(8000, 1, depth)
    data = write_flac(samples, depth, subframe=partial(subframe, max_order=order))
    np.testing.assert_array_equal(decode(memoryview(data))[0], scaled(samples, depth))


@pytest.mark.parametrize("parameter", range(25))
def test_rice_codes_of_any_length_are_exact_also_before_a_run_of_ones(parameter):
    """The decoder reads them through a float, which must not round."""

    def unpredicted(samples, depth, rng):
        folded = [2 * s if s >= 0 else -2 * s - 1 for s in samples]
        codes = "".join("0" * (f >> parameter) + "1" + bits(f, parameter) for f in folded)
        return "00010000" + "01" + "0000" + bits(parameter, 5) + codes

    rng, count = np.random.default_rng(parameter), 3000
    zeros = rng.integers(0, 70, count) * (rng.random(count) < 0.15)
    folded = zeros << parameter | np.where(
        rng.random(count) < 0.8, 2**parameter - 1, rng.integers(0, 2**parameter, count)
    )
    samples = (folded >> 1 ^ -(folded & 1))[:, None]
    data = write_flac(samples, 32, subframe=unpredicted)
    np.testing.assert_array_equal(decode(memoryview(data))[0], scaled(samples, 32))


def test_ffmpeg_streams_of_unknown_length_are_whole():
    samples = integers(50_000, 2, 16)
    data = program("ffmpeg", "-i", "-", "-compression_level", 12, "-f", "flac", "-", stdin=as_wav(samples, 16))
    assert data[22:26] == bytes(4)
    assert probe(memoryview(data)).num_samples == 50_000
    np.testing.assert_array_equal(decode(memoryview(data))[0], scaled(samples, 16))
    with pytest.raises(AudioError, match="cut short"):
        decode(memoryview(data[:-9]))


def test_shared_flac_and_pcm_files_equal_ffmpeg(shared):
    names = ("pcm16", "pcm24_stereo_48k", "float32", "unsigned8", "rf64", "piped_no_length")
    paths = [*shared.glob("audio/*/*.[fF][lL][aA][cC]"), *(shared / f"audio/odd/{name}.wav" for name in names)]
    assert len(paths) == 18
    for path in paths:
        np.testing.assert_array_equal(decode(memoryview(path.read_bytes()))[0].ravel(), by_ffmpeg(path), path.name)


@pytest.mark.parametrize("variable", [False, True])
def test_spans_equal_slices(variable):
    samples = integers(40_000 if variable else 900_000, 2, 16)
    data = memoryview(write_flac(samples, 16) if variable else flac(as_wav(samples, 16)))
    starts = [0, 1, 4095, 4096, len(samples) - 700, *np.random.default_rng(0).integers(len(samples) - 700, size=30)]
    for start in map(int, starts):
        np.testing.assert_array_equal(decode(data, start, 700)[0], scaled(samples[start : start + 700], 16))
    with pytest.raises(AudioError, match="ends before its span"):
        decode(data, len(samples) - 699, 700)


def test_a_span_is_found_without_decoding_what_comes_before():
    samples = signal(900_000)
    data = bytearray(encode(samples, codec="flac"))
    data[1000 : len(data) // 3] = bytes(len(data) // 3 - 1000)
    np.testing.assert_array_equal(decode(memoryview(data), 800_000, 9000)[0], samples[800_000:809_000])


def test_samples_that_look_like_frame_headers_do_not_mislead_a_span():
    rng = np.random.default_rng(0)
    samples = rng.integers(-(2**15), 2**15, (200_000, 1))  # which is stored as it is
    for at in range(100, len(samples), 700):
        header = b"\xff\xf8\xc5\x08" + bytes([rng.integers(48)])
        header += crc(header, 7, 8)
        samples[at : at + 3, 0] = np.frombuffer(header, ">i2")
    data = memoryview(encode(scaled(samples, 16), codec="flac"))
    assert header in bytes(data)
    for start in range(1, len(samples) - 700, 3001):
        np.testing.assert_array_equal(decode(data, start, 700)[0], scaled(samples[start : start + 700], 16))


def test_any_flipped_bit_or_cut_in_the_frames_is_an_error():
    data = encode(signal(9000), codec="flac")
    for at in range(data.index(b"\xff\xf8"), len(data), 37):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :]):
            with pytest.raises(AudioError, match=r"damaged|cut short"):
                decode(memoryview(damaged))


def test_tags_are_passed_over_but_a_second_stream_is_an_error():
    samples = signal(9000)
    data = encode(samples, codec="flac")
    np.testing.assert_array_equal(decode(memoryview(b"ID3\4\0\0\0\0\0\2ab" + data + b"TAG" + bytes(125)))[0], samples)
    with pytest.raises(AudioError, match="more follow"):
        decode(memoryview(data + data))


def test_a_length_that_the_data_cannot_hold_is_not_believed():
    data = bytearray(encode(signal(9000), codec="flac"))
    data[22:26] = (400_000_000).to_bytes(4, "big")
    with pytest.raises(AudioError, match="cut short"):
        probe(memoryview(data))
