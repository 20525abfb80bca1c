"""Both decoders, on all codecs and on the files that libsndfile alone would misread."""

import io
import json

import numpy as np
import pytest
import soundfile
from builders import CODECS, encode, program, signal

from tfaudio_data.audio import native_decoder, soundfile_decoder
from tfaudio_data.audio.limits import AudioError
from tfaudio_data.audio.probe import probe


def by_soundfile(data):
    return soundfile.read(io.BytesIO(data), dtype="float32", always_2d=True)[0]


def ffmpeg(data, *options):
    return program("ffmpeg", "-i", "-", *options, "-", stdin=data)


def tolerance(codec):
    """Versions of libopus differ a little more than rounding."""
    return {"wav": 0, "flac": 0, "opus": 2e-4}.get(codec, 2e-6)


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize(("length", "rate", "channels"), [(700, 8000, 1), (40_001, 16000, 1), (99_999, 48000, 2)])
def test_codecs_equal_libsndfile(decode, simd, codec, length, rate, channels):
    data = encode(signal(length, channels), rate, codec)
    samples, found_rate = decode(data)
    assert probe(memoryview(data))[:3] == (*samples.shape[:1], found_rate, channels) == (length, rate, channels)
    np.testing.assert_allclose(samples, by_soundfile(data), atol=tolerance(codec), rtol=0)


@pytest.mark.parametrize(
    "options", [("libvorbis", 1, 22050), ("libvorbis", 6, 44100), ("libopus", 2, 24000), ("libopus", 6, 48000)]
)
def test_ogg_from_ffmpeg_equals_libsndfile(decode, options):
    encoder, channels, rate = options
    data = ffmpeg(encode(signal(70_000, channels), rate), "-c:a", encoder, "-f", "ogg")
    samples = decode(data)[0]
    assert len(samples) == probe(memoryview(data)).num_samples
    np.testing.assert_allclose(samples, by_soundfile(data), atol=2e-4, rtol=0)


@pytest.mark.parametrize("codec", CODECS)
def test_spans_equal_slices_of_the_whole(decode, simd, codec):
    data = encode(signal(300_000), codec=codec)
    whole = decode(data)[0]
    for start in (0, 1, 20_000, 123_457, 250_000, 299_000):
        # After a jump, Opus only converges on the samples of an unbroken decoding.
        atol = 2e-3 if codec == "opus" else tolerance(codec)
        np.testing.assert_allclose(decode(data, start, 1000)[0], whole[start : start + 1000], atol=atol, rtol=0)
    with pytest.raises(AudioError, match="ends before its span"):
        decode(data, 299_500, 1000)


@pytest.mark.parametrize("codec", ["ogg", "opus"])
def test_a_chained_ogg_comes_out_whole(decode, simd, codec):
    first, second = (encode(signal(length, seed=length), codec=codec) for length in (50_000, 9000))
    data, expected = first + second + first, np.concatenate([by_soundfile(part) for part in (first, second, first)])
    assert probe(memoryview(data)).num_samples == 109_000
    np.testing.assert_allclose(decode(data)[0], expected, atol=tolerance(codec), rtol=0)
    np.testing.assert_allclose(decode(data, 58_000, 3000)[0], expected[58_000:61_000], atol=tolerance(codec), rtol=0)
    with pytest.raises(AudioError, match="changes its sample rate"):
        decode(first + encode(signal(9000), 8000, codec))


def test_an_mp3_without_a_xing_header_comes_out_whole(decode, capfd):
    noise_then_silence = np.append(np.random.default_rng(0).normal(0, 0.2, 4000), np.zeros(60_000))
    data = ffmpeg(encode(noise_then_silence), "-q:a", 2, "-write_xing", 0, "-f", "mp3")
    expected = np.frombuffer(ffmpeg(data, "-f", "f32le"), np.float32)
    assert len(by_soundfile(data)) < len(expected)
    capfd.readouterr()
    np.testing.assert_allclose(decode(data)[0][:, 0], expected, atol=1e-4)
    assert not capfd.readouterr().err


def test_joined_mp3_files_are_not_cut_at_the_first_header_s_length(decode):
    assert len(decode(encode(signal(20_000), codec="mp3") * 2)[0]) >= 40_000


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0xFFFFFFFF])
def test_a_wav_written_to_a_pipe_comes_out_whole(decode, size):
    data = bytearray(encode(signal(5000)))
    data[4:8], data[40:44] = min(size + 36, 0xFFFFFFFF).to_bytes(4, "little"), size.to_bytes(4, "little")
    np.testing.assert_array_equal(decode(data)[0], signal(5000))


@pytest.mark.parametrize("codec", [*CODECS, ("WAV", "ULAW"), ("AIFF", "PCM_16"), ("NIST", "PCM_16")])
@pytest.mark.parametrize("share", [0.002, 0.6, 0.999])
def test_a_truncated_file_is_an_error_at_indexing_or_decoding(decode, codec, share):
    data = encode(signal(60_000), codec=codec)
    with pytest.raises(AudioError):
        probe(memoryview(data)[: int(len(data) * share)])
        decode(data[: int(len(data) * share)])


@pytest.mark.parametrize("codec", ["flac", "ogg", "opus", "mp3"])
def test_a_hole_in_the_middle_is_an_error(decode, simd, codec):
    data = bytearray(encode(signal(100_000), codec=codec))
    data[len(data) // 2 : len(data) // 2 + 900] = b"\1" * 900
    with pytest.raises(AudioError, match="damaged"):
        decode(data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"<html>404</html>", "is not audio"),
        (encode(np.zeros((0, 1))), "holds no samples"),
        (encode(np.array([0, np.nan]), codec=("WAV", "FLOAT")), "NaN"),
        (b"\0\0\0\x20ftypM4A " + bytes(99), "without an index"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (encode(np.array([0, 1e29]), codec=("WAV", "FLOAT")), "over 2\\^32"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_cause_is_named(decode, data, cause):
    with pytest.raises(AudioError, match=cause):
        decode(data)


def test_a_kept_vorbis_decoder_carries_nothing_over(kernels):
    import tfaudio_data as tad

    files = [
        encode(signal(9000, seed=i), rate, "ogg")
        for i, rate in enumerate([8000, 16000, 16000, 11025, 22050, 44100, 32000])
    ]
    fresh = [native_decoder.decode(memoryview(data))[0] for data in files]
    for i in np.random.default_rng(0).integers(len(files), size=40):
        np.testing.assert_array_equal(tad.decode_audio(files[i])[0], fresh[i])


@pytest.mark.parametrize("folder", ["odd", "flac_testbench"])
def test_shared_files_read_as_ffmpeg_reads_them(shared, kernels, folder):
    expected = json.loads((shared / "audio" / folder / "expected.json").read_text())
    for name, facts in expected["readable"].items():
        data = memoryview((shared / "audio" / folder / name).read_bytes())
        samples, rate = native_decoder.decode(data)
        assert probe(data)[:3] == (len(samples), rate, facts["channels"])
        # Versions of FFmpeg differ on the padding at the end of these.
        slack = 0.04 if name in ("chained.ogg", "aac.m4a") else 1e-3
        assert len(samples) / rate == pytest.approx(facts["seconds"], abs=slack), name
        assert np.sqrt(np.mean(samples.mean(axis=1) ** 2)) == pytest.approx(facts["rms"], rel=0.02), name
    for name in expected["broken"]:
        for read in (probe, native_decoder.decode, soundfile_decoder.decode):
            with pytest.raises(AudioError):
                read(memoryview((shared / "audio" / folder / name).read_bytes()))
