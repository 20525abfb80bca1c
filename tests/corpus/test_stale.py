"""What an index rests on is checked, and a passing fault is not remembered."""

import errno
import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from builders import batches, encode, signal, write_manifest, write_rows

import tfaudio_data as tad
from tfaudio_data.audio import stored
from tfaudio_data.audio.limits import AudioError
from tfaudio_data.indexing import scan, scan_audio

pytestmark = pytest.mark.filterwarnings("error::tfaudio_data.CorpusWarning")


def spans(folder, name, **row):
    return write_rows(folder / "m.json", [{"audio_filepath": name, **row}])


def test_a_span_of_a_retagged_mp3_is_the_same_second(tmp_path):
    (tmp_path / "a.mp3").write_bytes(mp3 := encode(signal(600_000), codec="mp3"))
    before = tad.open_corpus(path := spans(tmp_path, "a.mp3", offset=20, duration=1))
    expected = before[0].samples()
    (tmp_path / "a.mp3").write_bytes(b"ID3\4\0\0\0\2\0\0" + bytes(2 << 14) + mp3)
    np.testing.assert_array_equal(tad.open_corpus(path)[0].samples(), expected)
    with pytest.raises(AudioError, match="has changed since"):
        before[0].samples()


@pytest.mark.parametrize("row", [{"offset": 0.25}, {"offset": 0.25, "duration": 0.26}])
def test_a_span_that_ended_with_its_file_follows_that_file(tmp_path, row):
    (tmp_path / "a.wav").write_bytes(encode(signal(8000)))
    assert tad.open_corpus(spans(tmp_path, "a.wav", **row)).num_samples == 4000
    (tmp_path / "a.wav").write_bytes(encode(signal(8160)))
    assert tad.open_corpus(tmp_path / "m.json").num_samples == 4160


@pytest.mark.parametrize("decoder", ["native", "soundfile"])
def test_files_too_many_to_check_at_opening_are_checked_as_they_are_read(tmp_path, monkeypatch, kernels, decoder):
    monkeypatch.setattr(scan, "MAX_WATCHED", 0)
    (tmp_path / "a.wav").write_bytes(encode(signal(8000)))
    pipeline = tad.Pipeline(tad.open_corpus(spans(tmp_path, "a.wav", offset=0.25)), decoder=decoder)
    os.replace(shutil.copy(tmp_path / "a.wav", tmp_path / "copy"), tmp_path / "a.wav")
    np.testing.assert_array_equal(batches(pipeline)[0]["inputs"], signal(8000)[4000:].T)
    (tmp_path / "a.wav").write_bytes(encode(signal(9000)))
    with pytest.raises((tf.errors.OpError, tad.CorpusError), match="has changed since"):
        batches(pipeline)


def test_an_edited_text_file_gives_the_new_text_and_another_version(tmp_path):
    (tmp_path / "a.wav").write_bytes(encode(signal(400)))
    (tmp_path / "a.txt").write_text("old")
    old = tad.open_corpus(path := spans(tmp_path, "a.wav", text_filepath="a.txt"))
    (tmp_path / "a.txt").write_text("newer")
    new = tad.open_corpus(path)
    assert new.texts == ["newer"]
    assert old._index.version != new._index.version == tad.open_corpus(path, reindex=True)._index.version


@pytest.mark.parametrize("code", [errno.ENOMEM, errno.EMFILE, errno.EIO, errno.EACCES])
@pytest.mark.parametrize("name", ["b.wav", "b.txt", "b.ark"])
def test_a_passing_error_is_not_remembered(tmp_path, monkeypatch, code, name):
    (tmp_path / "a.wav").write_bytes(encode(signal(400)))
    (tmp_path / "b.wav").write_bytes(encode(signal(500)))
    (tmp_path / "b.txt").write_text("words")
    (tmp_path / "b.ark").write_bytes(b"b " + encode(signal(500)))
    (tmp_path / "wav.scp").write_text("a a.wav\nb b.ark:2\n")
    rows = [{"audio_filepath": "a.wav"}, {"audio_filepath": "b.wav", "text_filepath": "b.txt"}]
    path = tmp_path / "wav.scp" if name == "b.ark" else write_rows(tmp_path / "m.json", rows)

    def failing(file, *arguments, stat=os.stat, **options):
        if str(file).endswith(name):
            raise OSError(code, os.strerror(code))
        return stat(file, *arguments, **options)

    with monkeypatch.context() as patch, pytest.warns(tad.CorpusWarning, match=os.strerror(code)):
        patch.setattr(stored, "os", SimpleNamespace(**vars(os) | {"stat": failing}))
        assert len(tad.open_corpus(path)) == 1
    assert len(tad.open_corpus(path)) == 2


def test_a_missing_file_is_remembered_until_it_is_there(tmp_path, monkeypatch):
    (tmp_path / "a.wav").write_bytes(encode(signal(400)))
    rows = [
        {"audio_filepath": "a.wav", "id": "first"},
        {"audio_filepath": "b.wav"},
        {"audio_filepath": "a.wav", "text_filepath": "c.txt"},
    ]
    with pytest.warns(tad.CorpusWarning, match="2 utterance"):
        tad.open_corpus(path := write_rows(tmp_path / "m.json", rows))
    with monkeypatch.context() as patch, pytest.warns(tad.CorpusWarning, match="2 utterance"):
        patch.setattr(scan_audio, "read_stored", None)
        tad.open_corpus(path)
    (tmp_path / "c.txt").write_text("words")
    with pytest.warns(tad.CorpusWarning, match="1 utterance"):
        assert tad.open_corpus(path).texts == [None, "words"]


def test_records_cover_the_whole_corpus_or_are_refused(tmp_path):
    path = write_manifest(tmp_path, [400, 500])
    (tmp_path / "u0.wav").unlink()
    with pytest.warns(tad.CorpusWarning):
        corpus = tad.open_corpus(path)
    with pytest.raises(tad.CorpusError, match=r'"u0" .*on_error="skip"'):
        corpus.dataset()
    assert [record["id"] for record in corpus.dataset(on_error="skip").as_numpy_iterator()] == [b"u1"]
