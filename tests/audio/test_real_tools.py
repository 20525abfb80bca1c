"""Files as FFmpeg, SoX and recorders leave them: both decoders give FFmpeg's samples, and know their number."""

import shlex
import tarfile

import numpy as np
import pytest
from builders import encode, program, rows_by_id, signal, write_rows

import tfaudio_data as tad
from tfaudio_data.audio import native_decoder, soundfile_decoder
from tfaudio_data.audio.limits import AudioError
from tfaudio_data.audio.probe import probe

VIDEO = "-map 1 -map 0 -shortest -s 32x32"
ENCODED = {
    "aac.m4a": "-c:a aac -b:a 24k",
    "fast.mp4": "-ac 2 -ar 44100 -movflags +faststart",
    "fragments.mp4": "-movflags frag_keyframe+empty_moov -frag_duration 500000",
    "alac.m4a": "-c:a alac -ac 2",
    "opus.webm": "-c:a libopus",
    "vorbis.webm": "-c:a libvorbis",
    "live.webm": "-c:a libopus -live 1",
    "flac.mka": "-c:a flac",
    "aac.mka": "-c:a aac",
    "flac.oga": "-c:a flac",
    "adts.aac": "",
    "g722.wav": "-c:a g722",
    "layer2.mp2": "",
    "video.mp4": f"{VIDEO} -c:v mpeg4",
    "video.mov": f"{VIDEO} -c:v mpeg4 -c:a pcm_s16le",
    "video.mkv": f"{VIDEO} -c:v mpeg4 -c:a libvorbis",
    "video.ogv": f"{VIDEO} -c:a libvorbis",
    "video.avi": f"{VIDEO} -c:a libmp3lame",
    "video.ts": f"{VIDEO} -c:a mp2",
    "a.opus": "-ar 48000",
    "a.ogg": "-c:a libvorbis",
    "a.flac": "",
    "a.mp3": "-ar 48000",
}
COPIED = {
    "remuxed.opus": "-i opus.webm -c copy",
    "joined.opus": "-f concat -i opus.txt -c copy",
    **{f"head.{kind}": f"-t 1 -i a.{kind} -c copy" for kind in ("flac", "opus", "mp3")},
    **{f"middle.{kind}": f"-ss 1 -t 1 -i a.{kind} -c copy" for kind in ("flac", "opus", "mp3")},
    "middle.m4a": "-ss 1 -t 1 -i aac.m4a -c copy",
}
SEGMENTS = ["piece0.opus", "piece1.opus", "piece2.opus", "piece0.ogg", "piece1.ogg", "piece2.ogg", "piece1.flac"]


def noisy(length):
    """An AAC encoder replaces the hiss by noise that the decoder makes up."""
    return (0.5 * signal(length) + np.random.default_rng(0).normal(0, 0.03, (length, 1))).astype(np.float32)


def encode_all(folder, samples, kinds):
    outputs = [
        word
        for name, options in kinds.items()
        for word in (*shlex.split(options), *["-vn"] * ("video" not in name), folder / name)
    ]
    program(
        "ffmpeg",
        "-i",
        "-",
        "-f",
        "lavfi",
        "-i",
        f"color=r=25:d={len(samples) / 16000}",
        *outputs,
        stdin=encode(samples),
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    encode_all(folder, noisy(45_001), ENCODED)
    (folder / "opus.txt").write_text("file a.opus\n" * 3)
    inputs, outputs = [], []
    for number, (name, command) in enumerate(COPIED.items()):
        *before, source = command.removesuffix(" -c copy").split()
        inputs += [*before, folder / source]
        outputs += ["-map", number, "-c", "copy", folder / name]
    for number, kind in enumerate(("opus", "ogg", "flac"), len(COPIED)):
        inputs += ["-i", folder / f"a.{kind}"]
        outputs += ["-map", number, "-c", "copy", "-f", "segment", "-segment_time", 1, folder / f"piece%d.{kind}"]
    program("ffmpeg", *inputs, *outputs)
    names = [*ENCODED, *COPIED, *SEGMENTS]
    inputs = [word for name in names for word in ("-i", folder / name)]
    outputs = [
        word for i, name in enumerate(names) for word in ("-map", f"{i}:a", "-f", "f32le", folder / f"{name}.raw")
    ]
    program("ffmpeg", *inputs, *outputs)
    return folder


@pytest.mark.parametrize("name", [*ENCODED, *COPIED, *SEGMENTS])
def test_samples_are_ffmpeg_s_and_the_length_is_known(folder, decoder_module, name):
    data = memoryview((folder / name).read_bytes())
    samples, rate = decoder_module.decode(data)
    assert decoder_module.measure(data)[:3] == probe(data)[:3] == (len(samples), rate, samples.shape[1])
    expected = np.fromfile(folder / f"{name}.raw", np.float32).reshape(-1, samples.shape[1])
    if name.endswith(".opus") and rate == 16000:
        expected = expected[::3]
    # Versions of FFmpeg differ on the padding at the end of lossy codecs.
    is_lossless = any(word in name for word in ("lac", "mov"))
    assert abs(len(samples) - len(expected)) <= (0 if is_lossless or "opus" in name else 1152)
    count = min(len(samples), len(expected))
    np.testing.assert_allclose(samples[:count], expected[:count], atol=0 if is_lossless else 3e-4, rtol=0)
    np.testing.assert_allclose(
        decoder_module.decode(data, count - 3000, 2000)[0], samples[count - 3000 :][:2000], atol=1e-3
    )


@pytest.mark.parametrize("name", ["aac.m4a", "fast.mp4", "opus.webm", "flac.oga", "video.avi", "video.mkv", "a.flac"])
def test_a_file_that_has_lost_its_end_is_refused_at_opening(folder, decoder_module, name):
    data = (folder / name).read_bytes()
    with pytest.raises(AudioError, match="cut short"):
        decoder_module.measure(memoryview(data)[: len(data) * 3 // 4])


@pytest.mark.parametrize("name", ["fast.mp4", "opus.webm", "flac.oga", "video.ogv"])
def test_a_hole_is_an_error(folder, decode, name):
    data = bytearray((folder / name).read_bytes())
    data[len(data) * 2 // 3 : len(data) * 2 // 3 + 1500] = bytes(1500)
    with pytest.raises(AudioError, match="damaged"):
        decode(data)


@pytest.mark.parametrize("name", ["live.webm", "adts.aac", "fragments.mp4", "video.ts"])
def test_a_recording_may_stop_anywhere(folder, decoder_module, name):
    data = memoryview((folder / name).read_bytes())
    whole, part = (decoder_module.decode(each)[0] for each in (data, data[: len(data) * 4 // 5]))
    assert len(whole) > len(part) == probe(data[: len(data) * 4 // 5]).num_samples > len(whole) / 2
    np.testing.assert_array_equal(part[:-3000], whole[: len(part) - 3000])


@pytest.mark.parametrize("tag", [b"", b"ID3\3\0\0\0\0\0\2ab"])
def test_an_mp3_stream_may_start_and_stop_inside_frames(folder, decoder_module, tag):
    data = (folder / "a.mp3").read_bytes()
    piece = memoryview(tag + data[1000:-500])
    whole, part = (decoder_module.decode(each)[0][:, 0] for each in (memoryview(data), piece))
    assert len(part) == probe(piece).num_samples > len(whole) * 0.8
    shift = next(at for at in range(-1105 % 576, 20_000, 576) if abs(whole[at + 5000] - part[5000]) < 1e-6)
    np.testing.assert_allclose(part[5000:], whole[shift + 5000 :][: len(part) - 5000], atol=1e-5)


@pytest.mark.parametrize(("kind", "at"), [("wav", 40), ("flac", 22)])
def test_a_header_may_be_a_few_samples_too_high(decoder_module, kind, at):
    def claiming(count):
        data = bytearray(encode(signal(5000), codec=kind))
        data[at : at + 4] = (2 * count).to_bytes(4, "little") if kind == "wav" else count.to_bytes(4, "big")
        return memoryview(data)

    np.testing.assert_array_equal(decoder_module.decode(claiming(5009))[0], signal(5000))
    assert decoder_module.measure(claiming(5009)).num_samples == 5000
    with pytest.raises(AudioError, match="cut short"):
        decoder_module.decode(claiming(5100))


def test_a_video_without_sound_is_called_that(tmp_path, decode):
    program("ffmpeg", "-f", "lavfi", "-i", "color=s=32x32:d=0.1", "-c:v", "mpeg4", tmp_path / "a.mp4")
    with pytest.raises(AudioError, match="has no audio stream"):
        decode((tmp_path / "a.mp4").read_bytes())


def test_they_train_from_inside_a_shard(folder, tmp_path, decoder):
    names = ["aac.m4a", "opus.webm", "video.mp4", "flac.oga"]
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        for number, name in enumerate(names):
            archive.add(folder / name, f"{number}.{name.partition('.')[2]}")
    corpus = tad.open_corpus(tmp_path / "a.tar")
    rows = rows_by_id(tad.Pipeline(corpus, decoder=decoder))
    assert len(rows) == len(names)
    for row in rows.values():
        assert np.corrcoef(row["inputs"][:45_000], noisy(45_001)[:45_000, 0])[0, 1] > 0.8


LONG = {name: ENCODED[name] for name in ("alac.m4a", "vorbis.webm", "flac.oga", "video.mkv")}
LONG |= dict.fromkeys(("aac.m4a", "adts.aac"), "-aac_coder fast -b:a 24k")
LONG |= dict.fromkeys(("opus.webm", "a.opus"), "-c:a libopus -compression_level 0")
MORE_LONG = {
    "video.mp4": f"{VIDEO} -c:v mpeg4 -aac_coder fast -b:a 24k -movflags +faststart",
    "vbr.mp3": "-ar 32000 -q:a 0 -compression_level 9",
    "bare.mp3": "-ar 44100 -ac 2 -b:a 64k -write_xing 0 -compression_level 9",
    "a.ogg": "-c:a libvorbis",
}
SURVEYED = ["aac.m4a", "alac.m4a", "video.mp4", "cut.m4a", "vbr.mp3", "bare.mp3", "joined.opus", "chained.ogg"]


@pytest.fixture(scope="module")
def long_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    encode_all(folder, noisy(640_000), LONG | MORE_LONG)
    (folder / "list.txt").write_text("file a.opus\n" * 2)
    program("ffmpeg", "-f", "concat", "-i", folder / "list.txt", "-c", "copy", folder / "joined.opus")
    program("ffmpeg", "-ss", "1.5", "-i", folder / "aac.m4a", "-c", "copy", folder / "cut.m4a")
    (folder / "chained.ogg").write_bytes((folder / "a.ogg").read_bytes() * 2)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("name", [*LONG, "joined.opus"])
def test_spans_equal_the_whole_without_decoding_what_lies_before(long_folder, kernels, name):
    whole, rate = native_decoder.decode(memoryview((long_folder / name).read_bytes()))
    spans = [(len(whole) / rate - 3, 3), (17.003, 2), (0.01, 1), (33.3, 0.01)]
    rows = [{"audio_filepath": name, "offset": start, "duration": seconds} for start, seconds in spans]
    corpus = tad.open_corpus(write_rows(long_folder / f"{name}.json", rows))
    loaded = rows_by_id(tad.Pipeline(corpus, sample_rate=rate, channel=0))
    for utterance, (start, seconds) in zip(corpus, spans, strict=True):
        expected = whole[round(start * rate) :][: round(seconds * rate)]
        for found in (utterance.samples()[:, 0], loaded[utterance.id]["inputs"]):
            np.testing.assert_allclose(found, expected[:, 0], rtol=0, atol=1e-4 if "opus" in name else 0)


@pytest.mark.slow
@pytest.mark.parametrize("name", SURVEYED)
def test_after_one_pass_a_span_needs_nothing_that_lies_far_before_it(long_folder, kernels, name):
    data = bytearray((long_folder / name).read_bytes())
    whole, _ = native_decoder.decode(memoryview(data))

    def check(start):
        found, _ = native_decoder.decode(memoryview(data), start, 999)
        np.testing.assert_allclose(found, whole[start:][:999], rtol=0, atol=1e-4 if "opus" in name else 0)

    for start in (len(whole) - 999, *np.random.default_rng(0).integers(0, len(whole) - 999, 25).tolist(), 1):
        check(start)
    at = len(data) * 13 // 64  # between the stripes that tell recordings apart
    data[at : at + 1500] = b"\xff" * 1500
    check(len(whole) - 9999)


def test_recordings_that_differ_only_in_their_middle_do_not_share_landmarks(tmp_path, kernels):
    quiet, loud = (b"\xff\xf3" + bytes([rate, 0xC0]) + bytes(size - 4) for rate, size in ((0x18, 36), (0x28, 72)))
    sound = program(
        "ffmpeg", "-i", "-", "-write_xing", "0", "-id3v2_version", "0", "-f", "mp3", "-", stdin=encode(signal(9000))
    )
    for name, middle in (("a", quiet * 20), ("b", loud * 10)):
        (tmp_path / f"{name}.mp3").write_bytes(quiet * 4300 + middle + quiet * 3000 + sound + quiet * 1000)
    corpus = tad.open_corpus(tmp_path)
    rows = rows_by_id(tad.Pipeline(corpus.windows(10).filter(window_start=260)))
    for utterance in corpus:
        expected = utterance.samples()[260 * 16000 : 270 * 16000, 0]
        assert expected.any()
        np.testing.assert_array_equal(rows[f"{utterance.id}@260.0"]["inputs"], expected)


@pytest.mark.parametrize("name", ["a.mp3", "a.ogg", "a.opus", "fast.mp4", "opus.webm"])
def test_the_pipeline_is_within_60_db_of_resampling_the_full_decode(folder, kernels, name):
    corpus = tad.open_corpus(folder / name)
    full = np.fromfile(folder / f"{name}.raw", np.float32).reshape(-1, corpus.channels[0]).mean(axis=1)
    expected = tad.resample(full[: corpus.num_samples[0]], int(corpus.sample_rates[0]), 16000)
    (found,) = (row["inputs"] for row in rows_by_id(tad.Pipeline(corpus)).values())
    count = min(len(found), len(expected))
    assert np.sum((found[:count] - expected[:count]) ** 2) < 1e-6 * np.sum(found**2)


def test_flac_joined_by_stream_copy_is_refused_at_opening(folder, kernels):
    (folder / "flac.txt").write_text("file a.flac\n" * 2)
    program("ffmpeg", "-y", "-f", "concat", "-i", folder / "flac.txt", "-c", "copy", folder / "joined.flac")
    with pytest.raises(AudioError, match="joining"):
        probe(memoryview((folder / "joined.flac").read_bytes()))


def test_a_last_piece_of_one_vorbis_packet_opens(tmp_path, kernels):
    pieces = ["-c:a", "libvorbis", "-f", "segment", "-segment_time", 0.001, tmp_path / "%03d.ogg"]
    program("ffmpeg", "-i", "-", *pieces, stdin=encode(signal(3000)))
    data = memoryview(max(tmp_path.iterdir()).read_bytes())
    samples, found = native_decoder.decode(data)[0], probe(data)
    assert found.num_samples == len(samples) and "single" in found.remark
    np.testing.assert_allclose(samples, soundfile_decoder.decode(data)[0], atol=1e-5)
