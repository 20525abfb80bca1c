import gzip
import json
import math

import pytest
from builders import encode, signal, write_manifest, write_rows
from reading import causes, opened

import tfaudio_data as tad

pytestmark = pytest.mark.filterwarnings("error::tfaudio_data.CorpusWarning")
ROWS = [
    {"audio_filepath": "u0.wav", "text": 'Süß, "so"\u2028', "duration": 1.0},
    {"audio_filepath": "u1.wav", "text": "7", "offset": 0.25, "duration": 1.5},
]
CLEAN = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


@pytest.fixture(autouse=True)
def audio(tmp_path):
    write_manifest(tmp_path, [16001, 32000])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "My corpus [v2]\n# exported\n" + CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n \n" + CLEAN.replace("\n", "\n\n").rstrip("\n"),
        CLEAN.replace("audio_filepath", "Audio_Filepath").replace("offset", "OFFSET ").replace('"text', '"Text'),
        CLEAN.replace("0.25", '"0,25"').replace("1.5", '"1.5"').replace('"7"', "7"),
    ],
)
@pytest.mark.parametrize("name", ["m.jsonl", "M.JSON", "m.json.gz"])
def test_a_manifest_as_people_save_it_reads_as_a_clean_one(tmp_path, text, name):
    (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    corpus = tad.open_corpus(tmp_path / name)
    assert (corpus.ids, corpus.texts) == (["u0", "u1"], [row["text"] for row in ROWS])
    assert corpus.num_samples.tolist() == [16001, 24000]


def test_a_duration_cuts_a_longer_file_as_in_nemo_and_refuses_a_shorter_one(tmp_path):
    rows = [("cut", "u1.wav", 1.4), ("rounded", "u0.wav", 0.6), ("broken", "u0.wav", 3), ("unknown", "u1.wav", 0)]
    path = write_rows(tmp_path / "m.json", [{"id": i, "audio_filepath": f, "duration": d} for i, f, d in rows])
    corpus, _ = opened(path)
    assert dict(zip(corpus.ids, corpus.num_samples, strict=True)) == {"cut": 22400, "rounded": 16001, "unknown": 32000}
    assert 'columns={"duration": ""}' in causes(path)["broken"]
    assert tad.open_corpus(path, columns={"duration": ""}).num_samples.tolist() == [32000, 16001, 16001, 32000]


def test_rows_that_nemo_skips_are_left_out_and_nan_is_no_word(tmp_path):
    rows = [{"audio_filepath": "u0.wav", "id": str(i), "_skipme": skip} for i, skip in enumerate(["", "why", 0, True])]
    rows.append({"audio_filepath": "u1.wav", "id": math.nan, "text": math.nan, "speaker": math.nan})
    corpus = tad.open_corpus(write_rows(tmp_path / "m.json", rows))
    assert (corpus.ids, corpus.texts[2], corpus.speakers[2]) == (["0", "2", "u1"], None, None)


def test_a_span_is_rounded_to_samples_and_clipped_only_with_a_warning(tmp_path):
    rows = [{"audio_filepath": "u1.wav", "offset": offset, "duration": 1.001} for offset in (0, 1.0, 1.2)]
    with pytest.warns(tad.CorpusWarning, match=r"metadata:\n.*line 3.*0.20 s after its recording"):
        corpus = tad.open_corpus(write_rows(tmp_path / "m.json", rows))
    assert corpus.num_samples.tolist() == [16016, 16000, 12800]
    assert corpus.ids == ["u1@0.0", "u1@1.0", "u1@1.2"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('filepath": "u0.wav"}', "not a JSON object"),
        ("[" * 100_000, "not a JSON object"),
        ('{"clip": "u0.wav"}', 'no "audio_filepath" (its keys are clip)'),
        ('{"audio_filepath": "u0.wav", "offset": -1}', "offset -1"),
        ('{"audio_filepath": "u0.wav", "offset": 0, "duration": NaN}', "duration nan"),
        ('{"audio_filepath": "u0.wav", "offset": 0, "duration": 9}', "past the recording's end"),
        ('{"audio_filepath": "u0.wav", "channel": 1}', "names channel 1"),
        ('{"audio_filepath": "."}', "not a regular file"),
        ('{"audio_filepath": "a\\u0000b"}', "cannot be read"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_row_costs_only_itself_and_is_named(tmp_path, line, cause):
    (tmp_path / "m.json").write_text(f'\n{line}\n{{"audio_filepath": "u1.wav"}}')
    with pytest.warns(tad.CorpusWarning, match="line 2"):
        corpus = tad.open_corpus(tmp_path / "m.json")
    assert corpus.ids == ["u1"]
    assert cause in corpus.problems[0].cause


def test_another_encoding_is_an_error_that_says_so(tmp_path):
    (tmp_path / "m.json").write_text(CLEAN, encoding="utf-16")
    with pytest.raises(tad.CorpusError, match=r"m.json: it is not UTF-8"):
        tad.open_corpus(tmp_path / "m.json")


@pytest.mark.parametrize("order", [1, -1])
def test_all_paths_count_from_one_place(tmp_path, monkeypatch, order):
    mixed = write_rows(tmp_path / "m.json", [{"audio_filepath": name} for name in ("u0.wav", "x.wav")[::order]])
    elsewhere = write_rows(tmp_path / "n.json", [{"audio_filepath": "x.wav"}])
    for length in (700, 900):
        (folder := tmp_path / str(length)).mkdir()
        for name in ("u0.wav", "x.wav"):
            (folder / name).write_bytes(encode(signal(length)))
        monkeypatch.chdir(folder)
        assert (opened(mixed)[0].num_samples.tolist(), list(causes(mixed))) == ([16001], ["x"])
        assert tad.open_corpus(elsewhere).num_samples.tolist() == [length]


def test_paths_from_other_systems_are_found_and_a_wrong_root_is_named(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "u0.wav").rename(tmp_path / "sub/e\u0301.wav")
    rows = [{"audio_filepath": path, "id": path} for path in ("sub\\\u00e9.wav", f"{tmp_path}/sub/\u00e9.wav")]
    assert tad.open_corpus(write_rows(tmp_path / "m.json", rows)).num_samples.tolist() == [16001] * 2
    (tmp_path / "far").mkdir()
    assert len(tad.open_corpus(write_rows(tmp_path / "far/m.json", rows), data_root=tmp_path)) == 2
    with pytest.raises(tad.CorpusError, match="pass data_root="):
        tad.open_corpus(write_rows(tmp_path / "sub/m.json", [{"audio_filepath": "u1.wav"}]))
