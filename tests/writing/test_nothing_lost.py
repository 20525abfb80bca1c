"""What is packed reads back whole, and what is not whole does not pass for it."""

import shutil
import tarfile

import numpy as np
import pytest
import soundfile
from builders import encode, signal, write_rows
from cache_users import small_disk
from writing_cases import assert_holds, read, rows, write

import tfaudio_data as tad
from tfaudio_data.writing import FORMATS

each_format = pytest.mark.parametrize("format", FORMATS)
TONE = np.sin(np.arange(4000) * 0.1)


@pytest.mark.filterwarnings("ignore:.*WAV of floats")
@each_format
def test_lossless_codecs_keep_any_level_to_60_db(tmp_path, format):
    waveforms = [gain * TONE for gain in (16000, 4, 1.0001, 0.5, 1e-3, 1e-5, 1e-9)]
    waveforms.append((16000 * TONE).astype(np.int32))
    write([(each, 16000) for each in waveforms], tmp_path, format, "wav" if format == "hdf" else "flac", shard_size=3)
    for utterance, given in zip(read(tmp_path), waveforms, strict=True):
        expected = given / (2**31 if given.dtype == np.int32 else 1)
        assert np.sum((utterance.samples()[:, 0] - expected) ** 2) <= 1e-6 * np.sum(expected**2)


@pytest.mark.parametrize("gain", [16000, 1e-6])
def test_a_lossy_codec_refuses_a_level_that_it_would_lose(tmp_path, gain):
    with pytest.raises(tad.CorpusError, match="wav and flac keep it"):
        write([(gain * TONE, 16000)], tmp_path, "oggzip")


@each_format
def test_every_field_reads_back_with_its_type(tmp_path, format):
    fields = {
        "Fold": 5,
        "flag": True,
        "one": 1.0,
        "duration": 9,
        "start": 2,
        "channel": "B",
        "path": "x",
        "tags": ["a"],
    }
    fields |= {"vector": [0.5] * 5000, "nested": {"a": [1]}, "empty": "", "speaker": 7, "zero": "007", "big": 2**60}
    write([rows(1)[0] | fields], tmp_path, format)
    (utterance,) = read(tmp_path)
    assert {name: repr(utterance.fields.get(name)) for name in fields} == {k: repr(v) for k, v in fields.items()}


@pytest.fixture
def paired(tmp_path):
    for kind, seed in (("noisy", 0), ("clean", 9)):
        (tmp_path / kind).mkdir()
        for i in range(3):
            (tmp_path / kind / f"u{i}.wav").write_bytes(encode(signal(8000, seed=seed + i)))
    (tmp_path / "a.rttm").write_text("SPEAKER u1 1 0.1 0.25 <NA> <NA> ann <NA> <NA>\n")
    return tad.open_corpus(tmp_path / "noisy", join={"clean": tmp_path / "clean"}, events=tmp_path / "a.rttm")


@each_format
def test_events_and_audio_fields_survive_or_the_format_refuses(tmp_path, paired, format):
    holds_audio = format in ("shar", "webdataset", "parquet")
    if not holds_audio:
        with pytest.raises(tad.CorpusError, match='no place for the audio field "clean"'):
            write(paired, tmp_path / "out", format)
    write(paired, tmp_path / "out", format, drop=[] if holds_audio else ["clean"])
    for i, (utterance, source) in enumerate(zip(read(tmp_path / "out"), paired, strict=True)):
        assert utterance.events == source.events
        assert list(utterance.audio_fields) == ["clean"] * holds_audio
        if holds_audio:
            np.testing.assert_array_equal(utterance.samples("clean"), signal(8000, seed=9 + i))
    assert paired[1].events == [(pytest.approx(0.1), pytest.approx(0.35), "ann")]


def test_what_the_reader_leaves_out_is_dropped_only_by_name(tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        for name, data in {"a.wav": encode(signal(400)), "a.jpg": b"picture"}.items():
            (tmp_path / name).write_bytes(data)
            tar.add(tmp_path / name, name)
    with pytest.raises(tad.CorpusError, match=r"drop=\['jpg'\]"):
        write(tmp_path / "a.tar", tmp_path / "out")
    assert len(read(write(tmp_path / "a.tar", tmp_path / "out", drop=["jpg"]))) == 1


@pytest.mark.filterwarnings("ignore:(?s).*Ids repeat")
@pytest.mark.parametrize("format", ["shar", "webdataset"])
def test_no_two_members_of_a_shard_have_one_name(tmp_path, format):
    (shard,) = write(
        [row | {"id": name} for row, name in zip(rows(4), ["a", "a", "a-1", "a"], strict=True)], tmp_path, format
    )
    with tarfile.open(shard) as tar:
        assert len(set(tar.getnames())) == len(tar.getnames())
    assert [utterance.id for utterance in read(tmp_path)] == ["a", "a", "a-1", "a"]


@pytest.mark.parametrize("span", [{}, {"offset": 0.05, "duration": 0.02}])
def test_a_second_run_refuses_to_keep_audio_that_was_edited_but_not_audio_that_was_touched(tmp_path, span):
    for i in range(3):
        soundfile.write(tmp_path / f"u{i}.wav", np.full(1600, 0.25), 16000)
    manifest = write_rows(tmp_path / "m.jsonl", [{"audio_filepath": f"u{i}.wav"} | span for i in range(3)])
    write(manifest, tmp_path / "out")
    (tmp_path / "u2.wav").touch()
    assert write(manifest, tmp_path / "out").kept == 1
    soundfile.write(tmp_path / "u2.wav", np.zeros(1600), 16000)
    with pytest.raises(tad.CorpusError, match="other audio than the source has now"):
        write(manifest, tmp_path / "out")


@each_format
def test_a_pack_that_is_not_whole_opens_only_when_that_is_allowed(tmp_path, format):
    def stopped():
        yield from rows(4)
        raise KeyboardInterrupt

    def assert_refused(folder, count):
        for named in (folder, sorted(folder.iterdir())):
            with pytest.raises(tad.CorpusError, match="allow_missing=True"):
                tad.open_corpus(named)
        assert len(tad.open_corpus(folder, allow_missing=True)) == count

    with pytest.raises(KeyboardInterrupt):
        write(stopped(), tmp_path / "a", format, shard_size=2)
    assert_refused(tmp_path / "a", 4)
    assert write(rows(8), tmp_path / "a", format, shard_size=2).kept == 2
    whole = tad.open_corpus(tmp_path / "a")
    assert len(whole) == 8
    for part in ("1/2", "2/2"):
        shards = write(whole, tmp_path / part[0], format, shard_size=2, part=part)
        assert_refused(tmp_path / part[0], 4)
        assert (len(tad.open_corpus(shards)), len(tad.open_corpus(shards[0]))) == (4, 2)
    shutil.copytree(tmp_path / "1", tmp_path / "2", dirs_exist_ok=True)
    assert tad.open_corpus(tmp_path / "2").ids == whole.ids
    write(whole, tmp_path / "2", format, shard_size=2, shuffle=True, part="1/2", overwrite=True)
    assert_refused(tmp_path / "2", 8)


@each_format
def test_a_full_disk_is_named_and_holds_no_half_shard(tmp_path, format):
    corpus = tad.open_corpus(write(rows(8, 40_000), tmp_path / "source"))
    with small_disk(tmp_path / "disk", 1 << 17) as disk:
        with pytest.raises(OSError, match=r"No space left.*/disk/out"):
            write(corpus, disk / "out", format, "wav")
        assert not list((disk / "out").iterdir())


@pytest.mark.parametrize("format", ["shar", "oggzip"])
def test_a_pack_to_a_url_goes_on_and_reads_back(tmp_path, format):
    corpus, url = tad.open_corpus(write(rows(5), tmp_path)), f"memory://packs/{tmp_path.name}"
    write(corpus, url, format, "flac", shard_size=2, part="1/2")
    with pytest.raises(tad.CorpusError, match="allow_missing"):
        tad.open_corpus(url)
    written = write(corpus, url, format, "flac", shard_size=2)
    assert (len(written), written.kept) == (3, 2)
    assert_holds(url, rows(5))
