"""Further audio that is joined by id."""

import shutil

import numpy as np
import pytest
from builders import clips, encode, signal, write_manifest, write_oggzip, write_rows

import tfaudio_data as tad
from tfaudio_data.audio.limits import AudioError

pytestmark = pytest.mark.filterwarnings("error::tfaudio_data.CorpusWarning")


def folder(path, lengths, seed=0):
    path.mkdir()
    for name, length in lengths.items():
        (path / f"{name}.wav").write_bytes(encode(signal(length, seed=seed)))
    return path


@pytest.fixture
def noisy(tmp_path):
    return folder(tmp_path / "noisy", {"a": 4000, "b": 4100, "caf\u00e9": 4200})


def test_partners_are_matched_by_id_in_any_format_and_spelling(noisy, tmp_path):
    audio = clips(["a", "b", "cafe\u0301"])
    (tmp_path / "loose").mkdir()
    for name, data in audio.items():
        (tmp_path / "loose" / f"{name}.flac").write_bytes(data)
    rows = [{"id": name, "audio": f"loose/{name}.flac"} for name in reversed(audio)]
    zips = [
        write_oggzip(tmp_path / f"{name}.zip", {key: audio[key] for key in keys})
        for name, keys in [("x", ["b"]), ("y", ["cafe\u0301", "a"])]
    ]
    join = {"loose": tmp_path / "loose", "listed": write_rows(tmp_path / "m.json", rows), "packed": zips}
    for corpus in (tad.open_corpus(noisy, join=join), tad.open_corpus(noisy, join=join).filter(slice(None))):
        assert corpus.audio_fields == list(join) and corpus.field("label") == ["noisy"] * 3
        for i, utterance in enumerate(corpus):
            np.testing.assert_array_equal(utterance.samples(), signal(4000 + 100 * i))
            np.testing.assert_equal([utterance.samples(name) for name in join], [signal(4000 + 100 * i, seed=i)] * 3)
    assert corpus.field("packed")[0] == "text a"


def test_a_partner_within_10_ms_is_fitted_with_one_warning(noisy, tmp_path):
    clean = folder(tmp_path / "clean", {"a": 4160, "b": 4099, "caf\u00e9": 4200}, seed=1)
    with pytest.warns(tad.CorpusWarning, match=r'"a" .*"clean" differ by 10 ms.* 2 utterance') as caught:
        corpus = tad.open_corpus(noisy, join={"clean": clean})
    assert len(caught) == 1
    np.testing.assert_array_equal(corpus[0].samples("clean"), signal(4160, seed=1)[:4000])
    np.testing.assert_array_equal(corpus[1].samples("clean"), np.append(signal(4099, seed=1), 0)[:, None])


def test_partners_that_are_missing_damaged_or_of_another_length_are_problems(noisy, tmp_path):
    (noisy / "d.wav").write_bytes(encode(signal(100)))
    clean = folder(tmp_path / "clean", {"a": 4161, "d": 100})
    (clean / "b.wav").write_bytes(b"")
    with pytest.warns(tad.CorpusWarning, match="3 utterance"):
        corpus = tad.open_corpus(noisy, join={"clean": clean})
    longer, damaged, absent = map(str, corpus.problems)
    assert corpus.ids == ["d"] and f"{noisy}/a.wav" in longer and f"{clean}/a.wav) lasts 0.260 s" in longer
    assert f"{clean}/b.wav" in damaged and 'has no audio field "clean"' in absent
    with pytest.raises(tad.CorpusError, match=r'"a" lasts 0\.250 s'):
        tad.Pipeline(corpus)
    shutil.copytree(noisy, clean, dirs_exist_ok=True)
    assert len(tad.open_corpus(noisy, join={"clean": clean})) == 4


def test_joined_audio_is_never_dropped_in_silence(tmp_path):
    own, other = write_manifest(tmp_path / "own", [400, 500]), write_manifest(tmp_path / "other", [400, 500])
    with pytest.raises(tad.CorpusError, match="give it a name"):
        tad.open_corpus(own, join=other.parent)
    with pytest.warns(tad.CorpusWarning, match="but not its audio"):
        assert tad.open_corpus(own, join=other).audio_fields == []
    assert tad.open_corpus(own.parent, join=own).texts == ["a", "bb"]
    with pytest.raises(tad.CorpusError, match='second, different "clean"'):
        tad.open_corpus(own, join={"clean": [other, own]})


def test_a_joined_text_needs_none_of_the_audio_that_its_file_names(noisy, tmp_path):
    rows = [{"id": name, "audio_filepath": "gone.wav", "text": name} for name in ("a", "b", "caf\u00e9")]
    corpus = tad.open_corpus(noisy, join={"german": write_rows(tmp_path / "de.json", rows)})
    assert (corpus.field("german"), corpus.audio_fields) == (corpus.ids, [])
    with pytest.raises(AudioError, match='no audio field "german"'):
        corpus[0].samples("german")


def test_corpora_with_and_without_an_audio_field_can_be_concatenated(noisy, tmp_path):
    paired = tad.open_corpus(noisy, join={"clean": shutil.copytree(noisy, tmp_path / "clean")})
    both = tad.open_corpus(write_manifest(tmp_path / "plain", [400])) + paired
    assert [list(utterance.audio_fields) for utterance in both] == [[], *[["clean"]] * 3]


def test_a_column_of_paths_is_refused_only_where_it_is_used(noisy, tmp_path):
    folder(tmp_path / "clean", {"a": 4000, "b": 2000}, seed=1)
    lines = ["path,clean", *(f"noisy/{name}.wav,clean/{name}.wav" for name in ("a", "b", "caf\u00e9"))]
    (tmp_path / "m.csv").write_text("\n".join(lines), encoding="utf-8")
    corpus = tad.open_corpus(tmp_path / "m.csv")
    np.testing.assert_array_equal(corpus[0].samples("clean"), signal(4000, seed=1))
    assert tad.Pipeline(corpus).num_utterances == 3
    for view in (corpus, corpus.windows(0.1)):
        with pytest.raises(tad.CorpusError, match=r"(?s)clean/b\.wav\) lasts 0\.125 s.*No such file"):
            tad.Pipeline(view, labels=tad.Audio("clean"))
    assert corpus.with_fields(clean=["other.wav"] * 3).audio_fields == []
