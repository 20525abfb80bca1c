"""OggZip and Shar."""

import gc
import gzip
import json
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
from builders import clips, write_oggzip, write_shar
from hypothesis import given
from hypothesis import strategies as st
from reading import npy

import tfaudio_data as tad
from tfaudio_data.formats.oggzip import parse_listing
from tfaudio_data.formats.parsing.arrays import npy_header

pytestmark = pytest.mark.filterwarnings("error::tfaudio_data.CorpusWarning")
TEXTS = st.text("ab{}[]'\"#\\\n,é")


@given(st.lists(st.dictionaries(TEXTS, TEXTS | st.none() | st.floats(0, 99) | st.dictionaries(TEXTS, st.integers()))))
def test_a_listing_parses_to_what_python_wrote(rows):
    assert list(parse_listing(repr(rows))) == rows
    assert list(parse_listing("# it's a title\r\n[\r\n" + "".join(f"{row!r},\r\n\r\n" for row in rows) + "]")) == rows


@pytest.mark.parametrize(
    "listing",
    ["[{'text': open('ran', 'w')}]", "[{'file': 'a.ogg'},", "[{'a': 'b", "[{'a': " + "[" * 9999 + "}]", "[{}, 3]"],
    ids=lambda x: x[:20],
)
def test_a_bad_listing_is_an_error_and_is_never_run(tmp_path, listing, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(tad.CorpusError, match=r"a.zip: its listing cannot be parsed"):
        tad.open_corpus(write_oggzip(tmp_path / "a.zip", clips("a"), listing=listing))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_renamed_zip_with_a_json_listing_reads_in_the_listing_s_order(tmp_path, method):
    listing = json.dumps([{"file": "é.ogg", "text": "😀", "speaker_name": "s"}, {"file": "b.ogg", "text": ""}])
    write_oggzip(tmp_path / "a.zip", clips("éb", "ogg"), method, listing).rename(tmp_path / "other.ZIP")
    corpus = tad.open_corpus(tmp_path)
    assert (corpus.ids, corpus.texts, corpus.field("speaker")) == (["é.ogg", "b.ogg"], ["😀", ""], ["s", None])
    assert corpus.num_samples.tolist() == [4000, 4100]


def test_a_listing_beside_the_zip_counts_only_if_named(tmp_path):
    path = write_oggzip(tmp_path / "a.zip", clips("xy"))
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(b"[{'file': 'y.ogg', 'text': 'new'}, {'file': 'z.ogg'}]"))
    assert tad.open_corpus(path).texts == ["text x", "text y"]
    with pytest.warns(tad.CorpusWarning, match="a/z.ogg is not in the zip"):
        assert tad.open_corpus(tmp_path / "a.*").texts == ["new"]


@pytest.mark.parametrize("pattern", ["", "*", "cuts.*", "recording.{000000..000001}.tar"])
def test_shar_opens_by_its_folder_or_any_of_its_files(tmp_path, pattern):
    corpus = tad.open_corpus(write_shar(tmp_path, [clips(["a.1", "d/b"]), clips("c")]) / pattern)
    assert (corpus.ids, corpus.texts[1], corpus.field("speaker")) == (["a.1", "d/b", "c"], "text d/b", ["s"] * 3)


def test_shar_files_that_are_missing_or_mismatched_are_named(tmp_path):
    write_shar(tmp_path, [clips("ab"), clips("cd"), clips("ef")])
    (tmp_path / "recording.000001.tar").replace(tmp_path / "recording.000000.tar")
    with pytest.raises(tad.CorpusError, match=r"recording.000001.tar: the file is missing"):
        tad.open_corpus(tmp_path)
    (tmp_path / "cuts.000001.jsonl.gz").unlink()
    with pytest.raises(tad.CorpusError, match="shard 1 is missing"):
        tad.open_corpus(tmp_path)
    with pytest.warns(tad.CorpusWarning) as caught:
        assert tad.open_corpus(tmp_path, allow_missing=True).ids == ["e", "f"]
    assert '"a" is not what the tar holds at its place (c.flac)' in str(caught[-1].message)


@pytest.mark.parametrize("size", [0, 40, 1024, 9000])
@pytest.mark.parametrize("name", ["a.zip", "recording.000000.tar"])
def test_a_truncated_archive_is_an_error(tmp_path, name, size):
    write_oggzip(tmp_path / "a.zip", clips("abc"))
    path = write_shar(tmp_path, [clips("abc")]) / name
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(tad.CorpusError, match=rf"{name}: .*cut short"):
        tad.open_corpus(path)


def test_in_a_cuts_file_a_useless_duration_or_a_title_does_no_harm_and_other_text_is_named(tmp_path):
    cuts = write_shar(tmp_path, [clips("a")]) / "cuts.000000.jsonl.gz"
    cuts.write_bytes(gzip.compress(b'{"id": "a", "duration": "n/a"}'))
    assert tad.open_corpus(tmp_path).num_samples.tolist() == [4000]
    cuts.write_bytes(gzip.compress(b'My cuts\n{"id": "a"}'))
    assert tad.open_corpus(tmp_path).ids == ["a"]
    cuts.write_bytes(gzip.compress(b'{"id": "a"}\nThe end'))
    with pytest.raises(tad.CorpusError, match="line 2: it is not a JSON object"):
        tad.open_corpus(tmp_path)


@pytest.mark.parametrize("kind", ["listing", "array"])
def test_parsing_survives_another_thread_that_parses_during_a_garbage_collection(kind):
    def parse():
        return [*parse_listing("[{'a': [1, 2]}]")] if kind == "listing" else npy_header(array).shape

    def let_the_other_parse(phase, _):
        if phase == "start" and threading.get_ident() == own:
            wait([other.submit(parse)], timeout=0.002)

    array, thresholds, own = npy(np.zeros(3)), gc.get_threshold(), threading.get_ident()
    with ThreadPoolExecutor(1) as other:
        gc.callbacks.append(let_the_other_parse)
        gc.set_threshold(1, 10**6, 10**6)
        try:
            result = parse()
        finally:
            gc.callbacks.remove(let_the_other_parse)
            gc.set_threshold(*thresholds)
    assert result == ([{"a": [1, 2]}] if kind == "listing" else (3,))
