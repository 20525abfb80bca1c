"""The `index` command."""

import os
import shutil

import pytest
import tensorflow as tf
from builders import clips, encode, signal, write_manifest, write_oggzip, write_rows, write_shar
from reading import assert_samples, npy, opened, write_hdf, write_tar

import tfaudio_data as tad
from tfaudio_data.cli import main
from tfaudio_data.indexing import building as indexing


def kaldi(folder):
    write_manifest(folder / "audio", [500, 600])
    (folder / "data").mkdir()
    (folder / "data/wav.scp").write_text("a audio/u0.wav\nb audio/u1.wav\n")
    return folder / "data"


MEMBERS = [("a.flac", clips("a")["a"]), ("a.features.npy", npy(signal(9, 4)))]
CORPORA = {
    "manifest": lambda folder: write_manifest(folder, [500, 600]),
    "folder": lambda folder: write_manifest(folder, [500, 600]).parent,
    "kaldi": kaldi,
    "shar": lambda folder: write_shar(folder / "shar", [clips("ab"), clips("c")]),
    "oggzip": lambda folder: write_oggzip(folder / "a.zip", clips("ab")).with_name("*"),
    "webdataset": lambda folder: write_tar(folder / "a.tar", MEMBERS),
    "converted": lambda folder: write_tar(folder / "a.tar.gz", MEMBERS, "w:gz"),
    "hdf": lambda folder: write_hdf(folder / "a.hdf", {"a": signal(500)}, attributes={"sample_rate": 8000}),
}


@pytest.fixture
def moved(tmp_path, cache_folder, monkeypatch):
    """Copies `old` to `new`, with new times, as to a machine that has never seen it and may not scan it."""

    def move(path):
        shutil.copytree(tmp_path / "old", tmp_path / "new é", copy_function=shutil.copyfile)
        shutil.rmtree(tmp_path / "old")
        shutil.rmtree(cache_folder)
        monkeypatch.setattr(indexing, "probe_entries", None)
        return tmp_path / "new é" / path.relative_to(tmp_path / "old")

    (tmp_path / "old").mkdir()
    return move


@pytest.mark.filterwarnings("error::tfaudio_data.CorpusWarning")
@pytest.mark.parametrize("name", CORPORA)
def test_the_index_moves_with_the_corpus(tmp_path, moved, name):
    path = CORPORA[name](tmp_path / "old")
    before = tad.open_corpus(path)
    samples, features = [u.samples() for u in before], [u.features() for u in before]
    assert main(["index", str(path)]) == 0
    after = tad.open_corpus(path := moved(path))
    assert (after.ids, after.texts, after.formats) == (before.ids, before.texts, before.formats)
    assert after._index["fingerprint"].tolist() == before._index["fingerprint"].tolist()
    assert_samples(after, samples)
    assert [str(u.features()) for u in after] == list(map(str, features))
    if name == "shar":
        assert {file.split(".")[0] for file in os.listdir(path)} == {"cuts", "recording"}


def test_problems_move_too(tmp_path, moved):
    manifest = write_manifest(tmp_path / "old", [500, 600])
    (tmp_path / "old/u0.wav").write_bytes(b"")
    main(["index", str(manifest)])
    assert "new é/u0.wav" in opened(moved(manifest))[0].problems[0].place


def test_an_index_that_is_outdated_or_damaged_is_not_used(tmp_path, cache_folder):
    def texts():
        shutil.rmtree(cache_folder)
        return tad.open_corpus(path).texts

    (tmp_path / "a.wav").write_bytes(encode(signal(500)))
    main(["index", str(path := write_rows(tmp_path / "m.json", [{"audio_filepath": "a.wav", "text": "old"}]))])
    times = path.stat().st_atime_ns, path.stat().st_mtime_ns
    os.utime(write_rows(path, [{"audio_filepath": "a.wav", "text": "new"}]), ns=times)
    assert texts() == ["new"]
    main(["index", str(path)])
    (stored,) = tmp_path.glob(".tfaudio-index/*")
    stored.write_bytes(stored.read_bytes()[:-70])
    assert texts() == ["new"]


@pytest.mark.parametrize("row", [0, 17, 39])
def test_a_copied_archive_is_scanned_again_only_if_a_label_in_it_was_edited(tmp_path, moved, monkeypatch, row):
    def write(folder, texts):
        pairs = [[(f"u{i}.wav", audio), (f"u{i}.txt", text.encode())] for i, text in enumerate(texts)]
        return write_tar(folder / "a.tar", [member for pair in pairs for member in pair])

    audio, texts, probe = encode(signal(60000)), ["a cat"] * 40, indexing.probe_entries
    assert main(["index", str(path := write(tmp_path / "old", texts))]) == 0
    assert tad.open_corpus(path := moved(path)).texts == texts
    texts[row] = "a dog that barks"  # a tar pads it to the same size
    monkeypatch.setattr(indexing, "probe_entries", probe)
    assert tad.open_corpus(write(path.parent, texts)).texts == texts


def test_an_index_beside_a_remote_corpus_saves_its_download(tmp_path, cache_folder, monkeypatch):
    url = f"ram://{tmp_path.name}/a.zip"
    with tf.io.gfile.GFile(url, "wb") as file:
        file.write(write_oggzip(tmp_path / "a.zip", clips("ab")).read_bytes())
    assert main(["index", url]) == 0
    shutil.rmtree(cache_folder)
    monkeypatch.setattr(indexing, "_shards", None)
    assert_samples(tad.open_corpus(url), [signal(4000), signal(4100, seed=1)])


def test_a_place_that_cannot_be_written_is_named(tmp_path, capsys):
    (tmp_path / ".tfaudio-index").touch()
    assert main(["index", str(write_manifest(tmp_path, [500]))]) == 1
    assert "the index cannot be written" in capsys.readouterr().err
