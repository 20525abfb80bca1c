"""What a column means, which is the same in each kind of table."""

import csv
import json

import numpy as np
import pytest
from builders import encode, signal, write_rows
from reading import assert_samples, causes, opened, peer

import tfaudio_data as tad

pytestmark = pytest.mark.filterwarnings("error::tfaudio_data.CorpusWarning")
RATE = 8000
WAVE = signal(20 * RATE, 2)


@pytest.fixture(params=["csv", "jsonl", "json", "parquet", "memory"])
def table(request, tmp_path, monkeypatch):
    """Rows to what `open_corpus` takes."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.wav").write_bytes(encode(WAVE, RATE))
    path = tmp_path / f"t.{request.param}"

    def write(*rows):
        rows = [{"wav": "a.wav"} | row for row in rows]
        if request.param == "csv":
            with open(path, "w", newline="") as file:
                csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
        elif request.param == "parquet":
            peer("pyarrow.parquet").write_table(peer("pyarrow").Table.from_pylist(rows), path)
        elif request.param == "json":
            path.write_text(json.dumps(rows, indent=1))
        else:
            write_rows(path, rows)
        return rows if request.param == "memory" else path

    return write


@pytest.mark.parametrize(
    "times",
    [
        {"offset": 2, "duration": 3},
        {"onset": 2, "offset": 5},
        {"start_ms": 2000, "end_ms": 5000},
        {"start": 2, "stop": 5},
        {"start": 2000, "stop": 5000, "duration": 3},
        {"start": 16000, "stop": 40000},
        {"end_time": 15, "begin_time": 12, "start": 16000, "stop": 40000, "duration": 3},
        {"start_time": 12, "end_time": 15, "offset": 2, "duration": 3},
        {"start": 12, "begin_time": 2, "end_time": 5},
        {"wav_opts": "start:16000 stop:40000", "duration": 3},
    ],
    ids=",".join,
)
def test_times_give_the_span_that_is_meant(table, times):
    assert_samples(tad.open_corpus(table(times | {"channel": "B"})), [WAVE[2 * RATE : 5 * RATE, 1:]])


def test_a_unit_that_the_audio_leaves_open_has_to_be_named(table):
    given = table({"start": 2000, "stop": 5000})
    with pytest.raises(tad.CorpusError, match="time_unit="):
        tad.open_corpus(given)
    assert_samples(tad.open_corpus(given, time_unit="ms"), [WAVE[16000:40000]])
    assert_samples(tad.open_corpus(given, time_unit="samples"), [WAVE[2000:5000]])


@pytest.mark.parametrize("mark", ",.")
def test_a_mark_of_thousands_is_not_taken_for_a_decimal_one(table, mark):
    given = table({"start": f"8{mark}000", "stop": f"16{mark}000", "duration": 1})
    for unit in (None, "samples"):
        with pytest.raises(tad.CorpusError, match=r"time_unit=|not a number of samples"):
            tad.open_corpus(given, time_unit=unit)


def test_a_duration_that_contradicts_its_file_is_a_problem(table):
    given = table({"id": "good", "duration": 20}, {"id": "bad", "duration": 3})
    assert list(causes(given)) == ["bad"]
    assert tad.open_corpus(given, columns={"duration": ""}).durations.tolist() == [20, 20]


def test_fields_keep_their_names_and_types(table):
    rows = [
        {"classID": 3, "mos": 3.5, "Noisy": True, "code": "007"},
        {"classID": None, "mos": 4.0, "Noisy": False, "code": "12"},
    ]
    corpus = tad.open_corpus(table(*(row | {"id": f"u{i}"} for i, row in enumerate(rows))))
    assert corpus.field_names == sorted(rows[0])
    assert repr([[utterance[name] for name in rows[0]] for utterance in corpus]) == repr(
        [[*row.values()] for row in rows]
    )


def test_a_column_of_paths_is_an_audio_field_over_the_same_span(table, tmp_path):
    (tmp_path / "clean.wav").write_bytes(encode(WAVE[::-1], RATE))
    corpus = tad.open_corpus(table({"clean": "clean.wav", "origin": "gone.wav", "start": 1, "end": 2}))
    assert (list(corpus[0].audio_fields), corpus.field("origin")) == (["clean"], ["gone.wav"])
    np.testing.assert_equal(corpus[0].samples("clean"), WAVE[::-1][RATE : 2 * RATE])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("3,50;4;NA", [3.5, 4, None]),
        ("1,234;2,000;3", ["1,234", "2,000", "3"]),
        ("TRUE;false;", [True, False, None]),
        ("1e-05;-.5;#N/A", [1e-5, -0.5, None]),
        ("12e45;3;NaN", ["12e45", "3", None]),
        ("en;nan;NA", ["en", "nan", "NA"]),
    ],
)
def test_a_column_of_a_csv_has_one_kind_of_value(tmp_path, cells, values):
    (tmp_path / "a.wav").write_bytes(encode(WAVE[:100]))
    (tmp_path / "t.csv").write_text("id;wav;x\n" + "".join(f"{i};a.wav;{x}\n" for i, x in enumerate(cells.split(";"))))
    assert repr(tad.open_corpus(tmp_path / "t.csv").field("x")) == repr(values)


def test_numbers_keep_the_classes_and_splits_of_their_spelling(tmp_path):
    (tmp_path / "a.wav").write_bytes(encode(WAVE[:100]))
    rows = [{"id": str(i), "wav": "a.wav", "spk_id": f"{i}.50"} for i in range(12)]
    (tmp_path / "t.csv").write_text("".join(",".join(row) + "\n" for row in [rows[0], *map(dict.values, rows)]))
    typed, text = tad.open_corpus(tmp_path / "t.csv"), tad.open_corpus(write_rows(tmp_path / "t.jsonl", rows))
    assert typed.speakers[1] == 1.5
    assert typed.split(0.5, by="speaker")[0].ids == text.split(0.5, by="speaker")[0].ids
    assert tad.Classes.from_corpus(typed, field="speaker").names == sorted(text.speakers)


def test_r_s_bare_na_is_no_word(tmp_path):
    (tmp_path / "a.wav").write_bytes(encode(WAVE[:100]))
    (tmp_path / "t.csv").write_text('"","id","wav","text"\n"1","a","a.wav",NA\n"2","b","a.wav","NA"\n')
    assert tad.open_corpus(tmp_path / "t.csv").texts == [None, "NA"]


def test_a_data_frame_keeps_its_values_and_its_gaps(tmp_path):
    pandas = peer("pandas")
    (path := tmp_path / "a.wav").write_bytes(encode(WAVE[:100]))
    columns = {"path": [path, path], "text": ["a", None], "n": pandas.array([None, 7], "Int64")}
    columns |= {"tags": [np.array([1, 2]), []], "code": ["007", "1"]}
    corpus = tad.open_corpus(pandas.DataFrame(columns, pandas.Index(["u", "v"], name="id")))
    assert (corpus.ids, corpus.texts) == (["u", "v"], ["a", None])
    assert repr([dict(each.fields) for each in corpus]) == repr(
        [{"tags": [1, 2], "code": "007"}, {"n": 7, "tags": [], "code": "1"}]
    )
    assert "row 1" in opened({"path": [path, None]})[1]
    with pytest.raises(tad.CorpusError, match='"path" has 1, "text" has 2'):
        tad.open_corpus({"path": [path], "text": ["a", "b"]})
