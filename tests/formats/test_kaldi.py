"""Kaldi's data folders, and LibriSpeech's trees."""

import pytest
from builders import encode, signal
from reading import assert_samples, causes, opened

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
