"""Our layer III decoder, against the standard's streams and against libmpg123."""

import numpy as np
import pytest
from builders import encode, program, signal

from tfaudio_data.audio import mp3_frames, native_decoder, soundfile_decoder
from tfaudio_data.audio.probe import probe


def clicks_and_noise(length, channels):
    """Makes an encoder use all kinds of block, and large values."""
    samples = signal(length, channels) * 0.5 + np.random.default_rng(0).normal(0, 0.01, (length, channels))
    samples[3000::4000] = 0.9
    return samples.astype(np.float32)


def assert_equals_mpg123(data):
    expected, rate = soundfile_decoder.decode(memoryview(data))
    found = native_decoder.decode(memoryview(data))[0]
    assert probe(memoryview(data))[:3] == (len(expected), rate, expected.shape[1])
    np.testing.assert_allclose(found, expected, atol=5e-6, rtol=0)


def test_conformance_streams_equal_their_references(shared, decode, simd):
    paths = sorted(shared.glob("audio/mp3_conformance/*.mp3"))
    assert len(paths) == 7
    for path in paths:
        found, expected = decode(path.read_bytes())[0], np.fromfile(path.with_suffix(".pcm"), "<i2") / 32768
        assert 0 <= found.size - len(expected) <= 1152 * found.shape[1], path.name
        found = found.ravel()[: len(expected)].clip(-1, 1)
        np.testing.assert_allclose(found, expected, atol=1e-4, rtol=0, err_msg=path.name)


@pytest.mark.parametrize("rate", [8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000])
def test_every_rate_equals_mpg123(kernels, rate):
    data = encode(clicks_and_noise(30_000, 1 + (rate % 3 > 0)), rate, "mp3")
    assert_equals_mpg123(data)
    whole = native_decoder.decode(memoryview(data))[0]
    for start in (1, 575, 11_000, 29_000):
        np.testing.assert_array_equal(native_decoder.decode(memoryview(data), start, 999)[0], whole[start:][:999])


@pytest.mark.parametrize("rate", [24000, 44100])
def test_high_bit_rates_and_intensity_stereo_equal_mpg123(simd, rate):
    samples = clicks_and_noise(30_000, 2)
    samples[:, 1] = np.convolve(samples[:, 1], np.hanning(200) / 100, "same")
    options = ["-b:a", "160k" if rate == 24000 else "64k", "-write_xing", 0, "-f", "mp3", "-"]
    data = bytearray(program("ffmpeg", "-i", "-", *options, stdin=encode(samples, rate)))
    assert_equals_mpg123(data)
    # No free encoder writes intensity stereo. With the flag set, the right channel's empty bands become that.
    # For MPEG-2, libmpg123 departs from the standard on which positions are illegal.
    for number, at in enumerate(mp3_frames.borders_of(memoryview(data))[0][:-1] if rate > 24000 else []):
        data[at + 3] = data[at + 3] & 15 | (0x50, 0x70)[number % 2]
    assert_equals_mpg123(data)
