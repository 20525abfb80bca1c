import pytest
from braceexpand import braceexpand
from builders import encode, signal

import tfaudio_data as tad
from tfaudio_data import CorpusError
from tfaudio_data.indexing import paths


@pytest.mark.parametrize("pattern", ["a", "a{00..12}", "{9..-3..4}{a..e}", "{x,y{1..5},{a,b}{c,d}}-{1,2}", "a,b{,c}"])
def test_braces_are_counted_as_they_expand(pattern):
    assert paths._count(pattern) == len(list(braceexpand(pattern)))


@pytest.mark.parametrize("pattern", ["{0..999999999999}", "_OP_0..2000_CL_-{0..2000}", "{a,{0..99999}{0..99999}}"])
def test_too_many_names_are_refused_before_any_is_made(pattern, monkeypatch):
    monkeypatch.setattr(paths, "braceexpand", None)
    with pytest.raises(CorpusError, match="over the limit of 1000000 names"):
        paths.expand_braces(pattern)


def test_a_linked_folder_keeps_its_name_and_is_not_read_twice(tmp_path):
    (tmp_path / "store/session").mkdir(parents=True)
    (tmp_path / "yes").symlink_to("store/session")
    assert paths.paths_of([f"{tmp_path}/store/../y*"]) == [tmp_path / "yes"]
    assert paths.paths_of([f"{tmp_path}/yes/.."]) == [tmp_path / "store"]
    with pytest.raises(CorpusError, match="named twice"):
        paths.paths_of([f"{tmp_path}/yes", f"{tmp_path}/store/session"])


@pytest.mark.parametrize("path", ["caf\u00e9", "caf\u00e9/\u00fc.wav", "caf\u00e9\\*.wav", "{root}/caf\u00e9/"])
def test_a_path_that_is_typed_finds_its_file_in_another_unicode_form(tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cafe\u0301").mkdir()
    (tmp_path / "cafe\u0301/u\u0308.wav").write_bytes(encode(signal(400)))
    assert tad.open_corpus(path.format(root=tmp_path)).num_samples == 400
    assert tad.open_corpus([{"path": "\u00fc.wav"}], data_root="caf\u00e9").num_samples == 400
