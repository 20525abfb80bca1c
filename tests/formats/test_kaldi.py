"""Kaldi's data folders, and LibriSpeech's trees."""

import numpy as np
import pytest
from builders import encode, signal, write_rows
from reading import assert_samples, causes, int16, opened, peer

import tfaudio_data as tad
from tfaudio_data.writing.from_corpus import cut, deferred

pytestmark = pytest.mark.filterwarnings("error::tfaudio_data.CorpusWarning")
WAVE = signal(32000, 2)


@pytest.fixture
def data(tmp_path):
    """A recipe's data/train, whose paths count from two folders up."""
    (tmp_path / "data/train").mkdir(parents=True)
    (tmp_path / "déjà vu.wav").write_bytes(encode(WAVE))
    (tmp_path / "all.ark").write_bytes(b"key " + encode(WAVE[::-1]) + b"next RIFF")

    def write(**files):
        for name, text in files.items():
            (tmp_path / "data/train" / name.replace("_", ".")).write_bytes(text.encode())
        return tmp_path / "data/train"

    return write


@pytest.mark.parametrize("pattern", ["", "wav.scp", "*"])
def test_segments_have_their_spans_channels_and_fields(data, pattern):
    folder = data(
        wav_scp="\ufeffr déjà vu.wav \r\n\r\nq\tall.ark:4\r\n",
        segments="a r 0.07 1,25\nb  r 1 -1 1\nc q 0 0.5\n",
        text="b\nc  two  words\u00a0\na\tone\n",
        utt2spk="a s\nb s\nc t\n",
        spk2utt="s a b\nt c\n",
        spk2gender="s f\nt m\n",
    )
    corpus = tad.open_corpus(folder / pattern)
    assert (corpus.ids, corpus.texts) == (["a", "b", "c"], ["one", "", "two  words\u00a0"])
    assert (corpus.speakers, corpus.field("gender")) == (["s", "s", "t"], ["f", "f", "m"])
    assert_samples(corpus, [WAVE[1120:20000], WAVE[16000:, 1:], WAVE[::-1][:8000]])


def test_bad_lines_cost_only_themselves_and_commands_are_left_to_pack(data, tmp_path):
    folder = data(
        wav_scp=f"r déjà vu.wav\np touch {tmp_path}/ran |\n",
        segments="a r 0 1\nb x 0 1\nc r 1 0.5\nd r 1\ne p 0.5 1 1\nf r 0 9\ng r 0 1\n",
        text="e words\nh lost\n",
    )
    found = causes(folder)
    words = ["wav.scp lacks", "before its start", "form", "pack --allow-commands", "past the", "not in segments"]
    assert list(found) == list("bcdefh")
    assert all(word in cause for word, cause in zip(words, found.values(), strict=True))
    assert not (tmp_path / "ran").exists()
    ((row, problem, entry),) = deferred(opened(folder)[0])
    assert (row, problem.id, entry.command, entry.text) == (1, "e", f"touch {tmp_path}/ran", "words")
    assert (cut(entry, WAVE, 16000) == WAVE[8000:16000, 1:]).all()


def test_a_key_with_two_texts_is_an_error(data):
    with pytest.raises(tad.CorpusError, match=r'text, line 2: "r" is there twice'):
        tad.open_corpus(data(wav_scp="r déjà vu.wav\n", text="r one\nr two\n"))


def test_librispeech_has_its_text_however_it_is_named_and_misses_no_file(tmp_path):
    (chapter := tmp_path / "dev/19/198").mkdir(parents=True)
    (chapter / "19-198.trans.txt").write_text("19-198-0000 A B\n19-198-0001 C\n")
    for name in ("19-198-0000.flac", "19-198-0001.flac", "._19-198-0001.flac"):
        (chapter / name).write_bytes(encode(WAVE, codec="flac"))
    for pattern in ("", "dev/19", "**/*.flac", "dev/19/198/*"):
        corpus = tad.open_corpus(tmp_path / pattern)
        assert (corpus.texts, corpus.speakers, corpus.formats) == (["A B", "C"], ["19"] * 2, ["librispeech"] * 2)
    assert tad.open_corpus(chapter / "19-198-0001.flac").texts == ["C"]
    (chapter / "19-198-0000.flac").unlink()
    assert causes(tmp_path) == {"19-198-0000": "has a text, but no audio file"}


def test_subfolders_are_classes(tmp_path):
    for name in ("no/ann/1.wav", "yes/1.wav", "__MACOSX/yes/2.wav"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_bytes(encode(WAVE))
    assert tad.Classes.from_corpus(tad.open_corpus(tmp_path), field="label").names == ["no", "yes"]
    assert tad.open_corpus(tmp_path / "*").field("label") == ["no", "yes"]


@pytest.mark.parametrize("codec", ["flac", "wav"])
def test_espnet_s_archives_of_audio_are_read(tmp_path, codec):
    waves = {"a": signal(100), "b": signal(70_000)}
    peer("kaldiio").save_ark(
        str(tmp_path / "audio.ark"),
        {name: (int16(wave), 16000) for name, wave in waves.items()},
        scp=str(tmp_path / "wav.scp"),
        write_function="soundfile",
        write_kwargs={"format": codec},
    )
    assert_samples(tad.open_corpus(tmp_path), list(waves.values()))


@pytest.mark.parametrize(("method", "dtype"), [(None, "f4"), (None, "f8"), (2, "f4"), (3, "f4"), (5, "f4")])
def test_matrices_are_those_that_kaldiio_loads(tmp_path, method, dtype):
    kaldiio, scp = peer("kaldiio"), tmp_path / "feats.scp"
    matrices = {name: np.random.default_rng(0).normal(3, 2, (30, 5)).astype(dtype) for name in "ab"}
    kaldiio.save_ark(str(tmp_path / "feats.ark"), matrices, scp=str(scp), compression_method=method)
    scp.write_text(scp.read_text().rstrip() + "[3:12]\n")
    (tmp_path / "frame_shift").write_text("0.02\n")
    expected = list(kaldiio.load_scp(str(scp)).values())
    assert tad.open_corpus(tmp_path).durations.tolist() == [0.6, 0.2]
    (tmp_path / "x.wav").write_bytes(encode(signal(900)))
    stored = {"storage_type": "kaldiio", "storage_path": str(scp), "storage_key": "a", "start": 0, "duration": 0.3}
    stored |= {"num_frames": 30, "num_features": 5, "frame_shift": 0.01, "sampling_rate": 16000}
    cut = {"id": "a", "start": 0.1, "duration": 0.1, "supervisions": [], "features": stored}
    of_cut = tad.open_corpus(write_rows(tmp_path / "cuts.jsonl", [cut]))[0].features()
    np.testing.assert_allclose(of_cut, expected[0][10:20], atol=1e-5)
    for corpus in (
        tad.open_corpus(tmp_path),
        (tmp_path / "wav.scp").write_text("a x.wav\nb x.wav\n") and tad.open_corpus(tmp_path),
    ):
        for utterance, matrix in zip(corpus, expected, strict=True):
            np.testing.assert_allclose(utterance.features(), matrix, atol=1e-5)


def test_ids_match_in_any_unicode_form(tmp_path):
    (tmp_path / "x.wav").write_bytes(encode(signal(900)))
    for name, line in {"wav.scp": "re\u0301 x.wav", "segments": "\xe9 r\xe9 0 0.05", "text": "e\u0301 hi"}.items():
        (tmp_path / name).write_text(line + "\n", encoding="utf-8")
    assert tad.open_corpus(tmp_path).texts == ["hi"]


@pytest.mark.parametrize("name", ["utt2spk", "utt2lang"])
@pytest.mark.parametrize("line", ["a,x", "a;x", '"a"\t"x"'])
def test_a_table_from_a_spreadsheet_is_not_passed_over(tmp_path, name, line):
    (tmp_path / "a.wav").write_bytes(encode(signal(400)))
    (tmp_path / "wav.scp").write_text("a a.wav\n")
    (tmp_path / name).write_text(line)
    with pytest.raises(tad.CorpusError, match=f"{name}, line 1: none of the file's ids.*a space"):
        tad.open_corpus(tmp_path)


def test_an_archive_that_is_a_git_lfs_pointer_is_called_that(tmp_path):
    (tmp_path / "a.ark").write_text("version https://git-lfs.github.com/spec/v1\n")
    (tmp_path / "wav.scp").write_text("a a.ark:900\n")
    with pytest.raises(tad.CorpusError, match=r"a\.ark: .*Git LFS pointer"):
        tad.open_corpus(tmp_path)
