import pytest
from builders import encode, signal, write_rows
from reading import write_tar

import tfaudio_data as tad

pytestmark = pytest.mark.filterwarnings("error::tfaudio_data.CorpusWarning")


def rows(text, *names):
    return [{"audio_filepath": f"_é_{name}.wav", "text": text, "shard_id": int(name[0])} for name in names]


@pytest.fixture(autouse=True)
def tarred(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("set", "other", "lists"):
        (tmp_path / folder).mkdir()
    for folder, number in (("set", 0), ("set", 1), ("other", 0)):
        members = [(f"_e\u0301_{number}{name}.flac", encode(signal(400), codec="flac")) for name in "ab"]
        write_tar(tmp_path / f"{folder}/audio_{number}.tar", members)
    write_rows(tmp_path / "set/tarred_audio_manifest.json", rows("raw", "0a", "0b", "1a", "1b"))
    for folder in ("set", "lists"):
        write_rows(tmp_path / folder / "clean.json", [*rows("clean", "0a", "1b"), rows("", "0b")[0] | {"_skipme": 1}])
    write_rows(tmp_path / "lists/other.json", rows("other", "0b"))
    for number in (0, 1):
        write_rows(tmp_path / f"lists/manifest_{number}.json", rows("clean", f"{number}a"))


@pytest.mark.parametrize("manifest", ["set/clean.json", "lists/clean.json", "lists/manifest_*.json"])
@pytest.mark.parametrize("tars", ["set/audio_{0..1}.tar", "set"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_manifest_that_is_named_counts(manifest, tars, order):
    assert tad.open_corpus([manifest, tars][::order]).texts == ["clean", "clean"]


def test_manifests_from_elsewhere_go_with_the_sets_in_their_order():
    corpus = tad.open_corpus(["lists/clean.json", "lists/other.json", "set/*.tar", "other/*.tar"])
    assert corpus.texts == ["clean", "clean", "other"]


@pytest.mark.parametrize("paths", [["set/*"], ["lists/clean.json", "set/*.tar", "other/*.tar"]])
def test_it_is_refused_if_it_is_not_clear_which_manifest_counts(paths):
    with pytest.raises(tad.CorpusError, match=r"Name one of them|not clear which tars"):
        tad.open_corpus(paths)


@pytest.mark.parametrize("path", ["set", "set/*.tar"])
def test_a_set_that_was_extended_is_read_by_its_latest_manifest(tmp_path, path):
    write_rows(tmp_path / "set/tarred_audio_manifest.json", rows("first", "0a"))
    for version in (9, 10):
        write_rows(tmp_path / f"set/tarred_audio_manifest_version_{version}.json", rows(str(version), "0a", "1b"))
    assert tad.open_corpus(path).texts == ["10", "10"]
