"""Sets of shards and indexes that a release wrote. A single shard of each format is tested with the writers."""

import shutil
import warnings

import pytest
from released import cases

import tfaudio_data as tad

each_format = pytest.mark.parametrize(("release", "format", "expected"), cases.stored("shards.json"))


def assert_holds(path, expected):
    with warnings.catch_warnings():
        warnings.simplefilter("error", tad.CorpusWarning)
        corpus = tad.open_corpus(path)
    assert not corpus.problems
    assert cases.contents(corpus) == expected


@each_format
def test_a_finished_set_opens_whole_and_packing_it_again_leaves_its_shards(release, format, expected, tmp_path):
    folder = release.copy(f"shards/{format}/whole", tmp_path / "out")
    assert_holds(folder, expected)
    if release.folder.name == "v1":  # its stamps say nothing of the audio, so it is written again once
        assert cases.pack(release.folder / "corpora/short", folder, format) == 0
        assert_holds(folder, expected)
    times = {path: path.stat().st_mtime_ns for path in folder.iterdir()}
    assert cases.pack(release.folder / "corpora/short", folder, format) == 0
    assert {path: path.stat().st_mtime_ns for path in times} == times


@each_format
def test_parts_open_whole_when_their_folders_are_merged(release, format, expected, tmp_path):
    for part in ("part1", "part2"):
        shutil.copytree(release.folder / "shards" / format / part, tmp_path / "out", dirs_exist_ok=True)
    assert_holds(tmp_path / "out", expected)


@each_format
def test_a_set_that_lacks_a_part_can_be_finished(release, format, expected, tmp_path):
    folder = release.copy(f"shards/{format}/part1", tmp_path / "out")
    assert cases.pack(release.folder / "corpora/short", folder, format, "--part", "2/2") == 0
    assert_holds(folder, expected)


@pytest.mark.parametrize(("release", "name", "expected"), cases.stored("indexed.json"))
def test_a_corpus_opens_whole_beside_the_index_that_was_shipped_with_it(release, name, expected, tmp_path):
    folder = release.copy("indexed", tmp_path / "moved")
    assert any((folder / name.partition("/")[0] / ".tfaudio-index").iterdir())
    assert_holds(folder / name, expected)
