"""Packs with stamps of format 2, written from files/v1/corpora/short by `cases.pack`. Never write them anew."""

import shutil
from pathlib import Path

import pytest
from released import cases

import tfaudio_data as tad
from tfaudio_data.writing import FORMATS

PACKS, SOURCE = Path(__file__).with_name("stamps_2"), cases.FILES / "v1/corpora/short"


@pytest.mark.parametrize("format", FORMATS)
def test_a_pack_opens_whole_is_kept_and_is_missed_without_its_last_shard(format, tmp_path):
    folder = shutil.copytree(PACKS / format, tmp_path / "out")
    assert sorted(cases.contents(tad.open_corpus(folder))) == sorted(cases.contents(tad.open_corpus(SOURCE)))
    times = {path: path.stat().st_mtime_ns for path in folder.iterdir()}
    assert cases.pack(SOURCE, folder, format, "--codec", "flac") == 0
    assert {path: path.stat().st_mtime_ns for path in times} == times
    for path in folder.glob("*000002*"):
        path.unlink()
    with pytest.raises(tad.CorpusError, match="the pack goes on after this shard"):
        tad.open_corpus(folder)
