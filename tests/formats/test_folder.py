"""Folders of audio, and lists without a header."""

import os
import tarfile

import pytest
from builders import encode, signal, write_oggzip
from reading import causes, write_tar

import tfaudio_data as tad

pytestmark = pytest.mark.filterwarnings("error::tfaudio_data.CorpusWarning")
WAV = encode(signal(400))
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'ab' * 32}\nsize 64044\n"


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(WAV)


@pytest.mark.parametrize(
    ("files", "named", "labels"),
    [
        ("test/cat/1 train/cat/2 train/dog/deep/3", [""], "cat cat dog"),
        ("car/x/1 ship/x/2 train/x/3", [""], "car ship train"),
        ("car/1 train/2", [""], "car train"),
        ("a/cat/1 b/dog/2", ["a", "b"], "cat dog"),
        ("cat/1 dog/2", ["cat", "dog"], "cat dog"),
        ("cat/tom/1 dog/rex/2", ["*"], "cat dog"),
        ("test/cat/1 train/dog/2", ["*/*/*.wav"], "cat dog"),
    ],
)
def test_the_label_is_the_class(tmp_path, files, named, labels):
    write(tmp_path, *(f"{name}.wav" for name in files.split()))
    assert tad.open_corpus([tmp_path / name for name in named]).field("label") == labels.split()


@pytest.mark.parametrize("named", [["data"], ["data/*"], ["data/*/*.wav"], ["data/no", "data/yes"]])
def test_a_linked_class_has_the_link_s_name(tmp_path, named):
    write(tmp_path, "store/1/a.wav", "store/2/b.wav")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/no").symlink_to("../store/1")
    (tmp_path / "data/yes").symlink_to("../store/2")
    assert tad.open_corpus([tmp_path / name for name in named]).field("label") == ["no", "yes"]


def test_speech_commands_lists_give_its_splits(tmp_path):
    names = ["_background_noise_/tap.wav", "no/a1_nohash_0.wav", "yes/a1_nohash_0.wav", "yes/b2_nohash_0.wav"]
    write(tmp_path, *names)
    (tmp_path / "validation_list.txt").write_text(f"{names[1]}\n{names[2]}\n")
    (tmp_path / "testing_list.txt").write_text("")
    corpus = tad.open_corpus(tmp_path)
    assert corpus.field("split") == ["noise", "validation", "validation", "train"]
    listed = tad.open_corpus(tmp_path / "validation_list.txt")
    assert (listed.ids, listed.field("label"), listed.speakers) == (corpus.ids[1:3], ["no", "yes"], ["a1", "a1"])


def test_ljspeech_has_no_header_and_no_quoting(tmp_path):
    write(tmp_path, *(f"wavs/LJ001-000{i}.wav" for i in (1, 2, 3)))
    texts = ['"Speech, path, in 1455', "file", 'ends";']
    lines = [f"LJ001-000{i}|{text}|{text.upper()}\n" for i, text in enumerate(texts, 1)]
    (path := tmp_path / "metadata.csv").write_text("".join(lines))
    for corpus in (tad.open_corpus(path, data_root=tmp_path), tad.open_corpus(tmp_path / "wavs", join=path)):
        assert (corpus.ids[0], corpus.texts) == ("LJ001-0001", texts)
    assert tad.open_corpus(path, columns={"text": "normalized_text"}).texts == [text.upper() for text in texts]
    path.write_text("".join(lines) + "LJ001-0004\n")
    assert "has 1 cells" in causes(path)[""]


@pytest.mark.parametrize("shard", ["a.tar", "sub/a.tar.gz", "a.zip", "a.tfrecord"])
def test_a_stray_audio_file_does_not_hide_shards(tmp_path, shard):
    write(tmp_path, "sub/listen.wav")
    if shard.endswith(".zip"):
        write_oggzip(tmp_path / shard, {"u": WAV})
    else:
        write_tar(tmp_path / shard, [("u.wav", WAV)], "w:gz" if shard.endswith(".gz") else "w")
    with pytest.raises(tad.CorpusError, match="and also shards"):
        tad.open_corpus(tmp_path)
    assert tad.open_corpus(tmp_path / "**/*.wav").ids == ["listen"]


def test_the_download_that_a_folder_was_unpacked_from_is_no_shard(tmp_path):
    write(tmp_path, "cat/a.wav")
    with tarfile.open(tmp_path / "all.tar.gz", "w:gz") as tar:
        tar.add(tmp_path / "cat", "cat")
    (tmp_path / "other.zip").write_bytes(b"PK\5\6" + bytes(18))
    assert tad.open_corpus(tmp_path).ids == ["a"]


def test_a_folder_past_the_limit_of_depth_is_refused(tmp_path):
    os.makedirs(tmp_path / ("a/" * 102))
    with pytest.raises(tad.CorpusError, match="limit of 100 levels"):
        tad.open_corpus(tmp_path)


@pytest.mark.parametrize("name", ["a.parquet", "a.tar", "a.zip", "a.hdf", "a.tfrecord", "a.csv", "a.jsonl.gz", "a.bin"])
def test_a_git_lfs_pointer_is_called_that(tmp_path, name):
    (tmp_path / name).write_text(POINTER)
    with pytest.raises(tad.CorpusError, match="Git LFS pointer"):
        tad.open_corpus(tmp_path / name)


@pytest.mark.parametrize(("top", "labels"), [("data", ["dog", "cat"]), ("more", ["data", "more"])])
def test_one_folder_around_the_splits_is_no_class(tmp_path, top, labels):
    for name in ("data/test/dog/a.wav", f"{top}/train/cat/b.wav"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_bytes(encode(signal(400)))
    assert tad.open_corpus(tmp_path).field("label") == labels
