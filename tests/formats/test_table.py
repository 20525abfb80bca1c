"""CSV and TSV, and manifests that are one JSON value."""

import csv
import json

import pytest
from builders import encode, signal
from hypothesis import given
from hypothesis import strategies as st
from reading import assert_samples, causes, opened

import tfaudio_data as tad
from tfaudio_data.formats import find_sources

pytestmark = pytest.mark.filterwarnings("error::tfaudio_data.CorpusWarning")
WAVE = signal(48000)
CLEAN = 'id,path,start,end,speaker,text\na,é 1.wav,0.25,1.5,s1,"Stop, ""you"""\nb,é 1.wav,2,3,s2,two words\n'


@pytest.fixture(autouse=True)
def audio(tmp_path):
    (tmp_path / "é 1.wav").write_bytes(encode(WAVE))


def saved(folder, text, name="t.csv"):
    (folder / name).write_bytes(text.encode())
    return folder / name


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "Recordings, path to success\n,,,,,\n" + CLEAN.replace("\nb", "\n\n,,,,,\n# a comment\nb"),
        CLEAN.replace("id,path,start,end", "Utt ID,File Name,Start (s),END_TIME"),
        CLEAN.replace("path", "recording").replace("\n", ",,\n"),
        CLEAN.replace("\nb", "\nid,path,start,end,speaker,text\nb"),
        'sep=;\nID;Path;Start;End;Speaker;Text\na;é 1.wav;0,25;1,5;s1;"Stop, ""you"""\nb;é 1.wav;2;3;s2;two words',
        'id\tpath\toffset\tduration\tspk\ttext\na\té 1.wav\t0,25\t1,25\ts1\tStop, "you"\n'
        "b\té 1.wav\t2\t1\ts2\ttwo words",
        'id | wav | start_ms | end_ms | spk | text\na | é 1.wav | 250 | 1500 | s1 | Stop, "you"\n'
        "b | é 1.wav | 2000 | 3000 | s2 | two words",
        'ID, duration, wav, start, stop, spk_id, wrd\na, 1.25, $data_root/é 1.wav, 4000, 24000, s1, "Stop, ""you"""\n'
        "b, 1.0, $data_root/é 1.wav, 32000, 32000, s2, two words",
        CLEAN.replace("end", "stop"),
    ],
)
def test_a_table_as_people_save_it_reads_as_a_clean_one(tmp_path, text):
    corpus = tad.open_corpus(saved(tmp_path, text))
    assert (corpus.ids, corpus.texts, corpus.speakers) == (["a", "b"], ['Stop, "you"', "two words"], ["s1", "s2"])
    assert_samples(corpus, [WAVE[4000:24000], WAVE[32000:]])


def texts_of(path):
    (source,) = find_sources([path])
    return [entry.problem or entry.text for entry in source.list_entries(source)]


@given(
    st.lists(st.text('a ,;|\t"\n#é', max_size=8).map(lambda text: f"x{text}x"), min_size=1, max_size=4),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.booleans(),
)
def test_what_a_csv_writer_wrote_is_read(tmp_path, texts, delimiter, quoting, text_first):
    with open(tmp_path / "t.csv", "w", encoding="utf-8", newline="") as file:
        rows = [["path", "text"], *([f"{i}.wav", text] for i, text in enumerate(texts))]
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows(row[:: 1 - 2 * text_first] for row in rows)
    assert texts_of(tmp_path / "t.csv") == texts


@given(
    st.lists(st.text('a ,"', max_size=6).filter(lambda text: '""' not in text), min_size=1, max_size=5), st.booleans()
)
def test_common_voice_s_quotes_are_part_of_its_sentences(tmp_path, sentences, is_last):
    lines = ["client_id\tpath\tsentence", *(f"s\t{i}.mp3\t{sentence}" for i, sentence in enumerate(sentences))]
    text = "".join(line + ("\n" if is_last else f"\tage{i}\n") for i, line in enumerate(lines))
    assert texts_of(saved(tmp_path, text, "t.tsv")) == sentences


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("c,é 1.wav,0,1,s,one, two", "has 7 cells, but the header has 6"),
        ("c,é 1.wav,0,1", "has 4 cells"),
        ("c,,0,1,s,x", 'has no path in its "path"'),
        ("c,é 1.wav,,1,s,x", 'only one of "start" and "end"'),
        ("c,é 1.wav,2,1,s,x", "before its start"),
        ("c,é 1.wav,n/a,1,s,x", "not a number of seconds"),
    ],
)
def test_a_bad_row_costs_only_itself(tmp_path, row, cause):
    corpus, told = opened(saved(tmp_path, CLEAN.replace("\nb", f"\n{row}\nb")))
    assert corpus.ids == ["a", "b"]
    assert "line 3" in told and cause in told


def test_an_open_quote_swallows_no_row(tmp_path):
    text = 'path,text\n1.wav,"Bring two\n2.wav,plain\n3.wav,ladders"\n'
    assert texts_of(saved(tmp_path, text)) == ['"Bring two', "plain", 'ladders"']


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("é 1.wav,hello\né 1.wav,again\n", "no header"),
        ("path,text,Text\né 1.wav,a,b\n", 'two columns are named "text"'),
        ("clean,noisy\né 1.wav,é 1.wav\n", "several columns name audio"),
        ("id,text\na,b\n", "no audio"),
    ],
)
def test_an_ambiguous_table_is_an_error_that_names_the_cause(tmp_path, text, message):
    with pytest.raises(tad.CorpusError, match=message):
        tad.open_corpus(saved(tmp_path, text))


def test_columns_and_the_data_root_can_be_named(tmp_path):
    (tmp_path / "far/away").mkdir(parents=True)
    path = saved(tmp_path / "far/away", "clean,noisy,start,norm\n$root/é 1.wav,x.wav,99,hello\n")
    columns = {"audio": "Clean", "text": "norm", "start": ""}
    assert tad.open_corpus(path, columns=columns).texts == ["hello"]
    (tmp_path / "far/é 1.wav").write_bytes(encode(WAVE[:500]))
    assert_samples(tad.open_corpus(path, columns=columns, data_root=tmp_path), [WAVE])
    with pytest.raises(tad.CorpusError, match='has no "nrom"'):
        tad.open_corpus(path, columns=columns | {"text": "nrom"})


@pytest.mark.parametrize("indent", [None, 2])
def test_speechbrain_s_json_and_a_list_of_rows_are_read(tmp_path, indent):
    rows = {
        "a": {"wav": "{data_root}/é 1.wav", "length": 3.0, "spk_id": "s1", "words": "ONE"},
        "b": {"wav": {"file": "{data_root}/é 1.wav", "start": 5, "stop": 900}, "spk_id": "s2", "words": "TWO"},
    }
    for document in (rows, [row | {"id": name} for name, row in rows.items()]):
        corpus = tad.open_corpus(saved(tmp_path, json.dumps(document, indent=indent), "t.json"), reindex=True)
        assert (corpus.ids, corpus.texts, corpus.speakers) == (["a", "b"], ["ONE", "TWO"], ["s1", "s2"])
        assert_samples(corpus, [WAVE, WAVE[5:900]])


def test_an_id_that_a_json_object_has_twice_is_not_dropped(tmp_path):
    path = saved(tmp_path, '{"a": {"wav": "é 1.wav"}, "a": {"wav": "é 1.wav"}, "b": {"x": 1, "x": 2}}', "t.json")
    assert "Ids repeat 1 time" in opened(path)[1]
    assert causes(path) == {"b": "has a key twice"}


def test_signs_and_short_exponents_are_numbers(tmp_path):
    (tmp_path / "a.wav").write_bytes(encode(signal(400)))
    (tmp_path / "t.csv").write_text("id,path,snr\na,a.wav,+5\nb,a.wav,1e-3\nc,a.wav,-.5\n")
    assert tad.open_corpus(tmp_path / "t.csv").field("snr") == [5, 0.001, -0.5]


@pytest.mark.parametrize("speaker", ["anna", ""])
def test_a_second_cell_that_repeats_is_not_the_text_of_ljspeech_s_layout(tmp_path, speaker):
    (tmp_path / "wavs").mkdir()
    for name in "ab":
        (tmp_path / f"wavs/{name}.wav").write_bytes(encode(signal(400)))
    (tmp_path / "metadata.csv").write_text(f"a|{speaker}|one\nb|{speaker}|two\n")
    corpus = tad.open_corpus(tmp_path / "metadata.csv")
    assert (corpus.texts, corpus.speakers) == (["one", "two"], [speaker or None] * 2)
