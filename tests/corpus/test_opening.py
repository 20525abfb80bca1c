import shutil
import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import pytest
from builders import clips, encode, python, signal, write_manifest, write_oggzip, write_shar

import tfaudio_data as tad
from tfaudio_data.indexing import building as indexing
from tfaudio_data.indexing import scan_audio

pytestmark = pytest.mark.filterwarnings("error::tfaudio_data.CorpusWarning")


@pytest.fixture
def probed(monkeypatch):
    """The number of files looked at, in a list."""
    calls, probe = [], scan_audio.probe
    monkeypatch.setattr(scan_audio, "probe", lambda data: (calls.append(1), probe(data))[1])
    return calls


def test_a_folder_gives_all_its_audio_and_nothing_else(tmp_path):
    root = tmp_path / "take [1] {a,b}"
    for name in ("no/1.wav", "yes/1.WAV", "yes/1.flac", "yes/._1.wav", ".git/2.wav", "notes.txt"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(encode(signal(500)))
    (root / "yes/loop").symlink_to(root)
    corpus = tad.open_corpus(root)
    assert (corpus.ids, corpus.texts) == (["no/1", "yes/1.WAV", "yes/1.flac"], [None] * 3)
    assert corpus.field("folder") == ["no", "yes", "yes"]
    assert tad.open_corpus([root / "yes", root / "no/1.wav"]).ids == corpus.ids


def test_archives_in_a_folder_of_audio_are_not_passed_over_in_silence(tmp_path):
    write_manifest(tmp_path, [500])
    write_oggzip(tmp_path / "more.zip", clips("a"))
    with pytest.raises(tad.CorpusError, match=r"more\.zip"):
        tad.open_corpus(tmp_path)
    assert tad.open_corpus(tmp_path / "**/*.wav").ids == ["u0"]


def test_formats_mix_in_the_order_named(tmp_path):
    paths = [
        write_shar(tmp_path / "s", [clips("a")]),
        write_manifest(tmp_path / "m", [500]),
        write_oggzip(tmp_path / "z.zip", clips("b")),
    ]
    assert tad.open_corpus(paths).ids == ["a", "u0", "b"]
    assert tad.open_corpus(paths[::-1]).ids == ["b", "u0", "a"]


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        ("none/*.zip", r"none/\*.zip: the pattern matches no file"),
        ("a{0..1}.zip", r"a1.zip: there is no such file"),
        ("empty", r"empty: the corpus is empty"),
        ("empty.jsonl", r"empty.jsonl: the corpus is empty"),
        ([], r"the corpus is empty|The corpus is empty"),
        ("empty.wav", r"none of its entries can be read:\n.*empty.wav.*is empty"),
        ("data.xyz", r"data.xyz: the format is not known"),
        (["a0.zip", "empty/../a0.zip"], r"a0.zip: it is named twice"),
        (["loose", "loose/empty.wav"], r"empty.wav: it is named twice"),
    ],
)
def test_bad_paths_are_named(tmp_path, monkeypatch, paths, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "loose").mkdir()
    write_oggzip(tmp_path / "a0.zip", clips("a"))
    for name in ("empty.jsonl", "empty.wav", "loose/empty.wav", "data.xyz"):
        (tmp_path / name).touch()
    with pytest.raises(tad.CorpusError, match=message):
        tad.open_corpus(paths)


def test_repeated_ids_are_reported(tmp_path):
    shutil.copy(write_oggzip(tmp_path / "a.zip", clips("xy")), tmp_path / "b.zip")
    with pytest.warns(tad.CorpusWarning, match=r'b.zip: utterance "x" has the id of an earlier one. Ids repeat 2'):
        assert len(tad.open_corpus(tmp_path)) == 4


def test_only_new_and_changed_shards_are_scanned(tmp_path, probed):
    for name in "ab":
        write_oggzip(tmp_path / f"{name}.zip", clips([name]))
    assert (tad.open_corpus(tmp_path).ids, tad.open_corpus(tmp_path).ids, len(probed)) == (["a", "b"], ["a", "b"], 2)
    write_oggzip(tmp_path / "b.zip", clips("xy"))
    write_oggzip(tmp_path / "c.zip", clips("c"))
    assert (tad.open_corpus(tmp_path).ids, len(probed)) == (["a", "x", "y", "c"], 5)


def test_a_repaired_file_is_picked_up_and_an_edited_one_on_request(tmp_path):
    manifest = write_manifest(tmp_path, [500, 600])
    (tmp_path / "u1.wav").rename(tmp_path / "away")
    with pytest.warns(tad.CorpusWarning):
        assert tad.open_corpus(manifest).ids == ["u0"]
    (tmp_path / "away").rename(tmp_path / "u1.wav")
    assert tad.open_corpus(manifest).ids == ["u0", "u1"]
    (tmp_path / "u0.wav").write_bytes(encode(signal(900)))
    assert tad.open_corpus(manifest, reindex=True).num_samples.tolist() == [900, 600]


@pytest.mark.parametrize("keep", [0, 30, -3])
def test_a_damaged_cache_is_built_again(tmp_path, cache_folder, keep):
    manifest = write_manifest(tmp_path, [500, 600])
    tad.open_corpus(manifest)
    (entry,) = (path for path in cache_folder.glob("*/*") if path.name != "locks")
    entry.write_bytes(entry.read_bytes()[:keep])
    assert tad.open_corpus(manifest).num_samples.tolist() == [500, 600]


def test_a_cache_that_cannot_be_written_costs_a_warning(tmp_path, monkeypatch):
    manifest = write_manifest(tmp_path, [500])
    monkeypatch.setenv("TFAUDIO_DATA_CACHE", str(manifest))
    with pytest.warns(tad.CorpusWarning, match="cannot be cached"):
        assert tad.open_corpus(manifest).ids == ["u0"]


def test_worker_processes_build_the_same_index_and_show_progress(tmp_path, monkeypatch, probed, capsys):
    paths = [
        write_manifest(tmp_path / "m", range(500, 540)),
        write_shar(tmp_path / "s", [clips([f"s{i}"]) for i in range(9)]),
    ]
    expected = tad.open_corpus(paths)._index.arrays
    probed.clear()
    monkeypatch.setattr(indexing, "MANY_ENTRIES", 2)
    monkeypatch.setattr(indexing, "MANY_BYTES", 0)
    monkeypatch.setattr(indexing, "PROGRESS_AFTER_SECONDS", 0)
    monkeypatch.setattr(indexing.loky, "cpu_count", lambda: 2)
    np.testing.assert_equal(tad.open_corpus(paths, reindex=True)._index.arrays, expected)
    assert not probed
    assert "40 utterances" in capsys.readouterr().err


def test_processes_that_open_a_corpus_together_all_get_it(tmp_path):
    command = [sys.executable, "-c", "import sys, tfaudio_data as t; print(len(t.open_corpus(sys.argv[1])))"]
    manifest = write_manifest(tmp_path, [500] * 300)
    processes = [subprocess.Popen([*command, manifest], stdout=subprocess.PIPE) for _ in range(3)]
    assert [int(process.communicate(timeout=120)[0]) for process in processes] == [300] * 3


def test_opening_and_planning_do_not_import_tensorflow(tmp_path):
    script = "import sys, tfaudio_data as t; t.bucket_boundaries(t.open_corpus(sys.argv[1]).durations, 2)"
    script += "; print('tensorflow' in sys.modules)"
    assert python("-c", script, write_manifest(tmp_path, [500])).stdout == "False\n"


def test_dataset_gives_the_stored_bytes(tmp_path):
    audio = clips("abcd")
    paths = [
        write_shar(tmp_path / "s", [{name: audio[name] for name in "ab"}]),
        write_oggzip(tmp_path / "z.zip", {"c": audio["c"]}),
        tmp_path / "d.flac",
    ]
    paths[2].write_bytes(audio["d"])
    records = list(tad.open_corpus(paths).dataset().as_numpy_iterator())
    assert {record["id"].decode(): record["audio"] for record in records} == audio
    assert [(record["text"], record["num_samples"]) for record in records[2:]] == [(b"text c", 4200), (b"", 4300)]


@pytest.mark.parametrize(
    ("names", "pattern", "missing"),
    [
        (
            ["s-000.zip", "s-001.zip", "s-004.zip"],
            "",
            "s-002.zip: shard 2 is missing from the numbered set, and so are 1",
        ),
        (["part8/out.zip", "part10/out.zip"], "*/out.zip", "part9/out.zip: shard 9 is missing"),
        (["a-00000-of-00003.zip", "a-00001-of-00003.zip"], "*", "a-00002-of-00003.zip: shard 2 is missing"),
        (["s-000.zip", "s-001.zip", "s-002.zip"], "s-00[02].zip", ""),
        (["2019.zip", "2024.zip", "dev-1.zip", "train-3.zip"], "", ""),
    ],
)
def test_a_missing_shard_of_a_numbered_set_is_refused(tmp_path, names, pattern, missing):
    for name in names:
        write_oggzip(tmp_path / name, clips([name]))
    with pytest.raises(tad.CorpusError, match=f"{missing}.*allow_missing=True") if missing else nullcontext():
        tad.open_corpus(tmp_path / pattern)
    assert len(tad.open_corpus(tmp_path / pattern, allow_missing=True)) >= 2


def test_a_shard_that_is_named_again_through_a_link_or_its_folder_is_an_error(tmp_path):
    path = write_oggzip(tmp_path / "a/a.zip", clips("a"))
    (tmp_path / "link.zip").symlink_to(path)
    for other in (tmp_path / "link.zip", path.parent):
        with pytest.raises(tad.CorpusError, match="named twice"):
            tad.open_corpus([path, other])
