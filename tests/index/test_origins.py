"""A value is traced to the row of the table that gave it."""

import json
import shutil

import pytest
from builders import encode, signal

import tfaudio_data as tad
from tfaudio_data.cli import main
from tfaudio_data.index import partners
from tfaudio_data.indexing import building


@pytest.fixture
def folder(tmp_path):
    for name, count in {"a": 800, "b": 1600}.items():
        (tmp_path / "audio").mkdir(exist_ok=True)
        (tmp_path / f"audio/{name}.wav").write_bytes(encode(signal(count)))
    (tmp_path / "t.csv").write_text("Ratings\n\nid,path,Mos\na,audio/a.wav,1\n\nb,audio/b.wav,x\n")
    (tmp_path / "j.csv").write_text("id,tags\nb,dog\na,cat\n")
    return tmp_path


def place(corpus, field, row=-1):
    return corpus._index.problem(row % len(corpus), "", field).place


def test_a_field_keeps_its_row_through_joins_and_views(folder):
    corpus, audio = tad.open_corpus(folder / "t.csv", join=folder / "j.csv"), folder / "audio/b.wav"
    other = tad.open_corpus(folder / "audio").with_fields(id=["c", "d"])
    for view in (corpus, corpus.filter(ids=["b"]), corpus.windows(0.03), other + corpus):
        assert place(view, "mos") == f"{folder}/t.csv, line 6: {audio}"
        assert place(view, "tags") == f"{folder}/j.csv, line 2: {audio}"
    assert place(corpus, ["tags", "mos"], 0).startswith(f"{folder}/j.csv, line 3 and {folder}/t.csv, line 4: ")
    assert place(corpus, ()) == place(other, "label") == place(corpus.with_fields(mos=[1, 2]), "mos") == str(audio)


def test_a_field_that_is_joined_under_another_name_has_its_row(folder):
    (folder / "words.txt").write_text("\nb one\na two\n")
    corpus = tad.open_corpus(folder / "audio", join={"sound": folder / "j.csv", "words": folder / "words.txt"})
    assert place(corpus, "sound").startswith(f"{folder}/j.csv, line 2: ")
    assert place(corpus, "words", 0).startswith(f"{folder}/words.txt, line 3: ")


def test_each_file_of_kaldi_has_its_own_lines(folder):
    files = {"wav.scp": "a audio/a.wav\nb audio/b.wav", "text": "b x\na y", "utt2spk": "\na s\nb t", "spk2age": "t 9"}
    for name, text in files.items():
        (folder / name).write_text(text)
    corpus = tad.open_corpus(folder)
    found = [place(corpus, field).partition(":")[0] for field in ("text", "speaker", "age", "other")]
    assert found == [
        f"{folder}/{at}" for at in ("text, line 1", "utt2spk, line 3", "spk2age, line 1", "wav.scp, line 2")
    ]


def test_a_partner_of_another_length_has_its_row(folder):
    rows = [{"audio": "audio/a.wav", "clean": f"audio/{name}.wav", "id": name} for name in "ab"]
    (folder / "m.jsonl").write_text("\n".join(map(json.dumps, rows)))
    failures = partners.failures(tad.open_corpus(folder / "m.jsonl")._index, "clean")
    assert [problem.place for problem in failures.values()] == [f"{folder}/m.jsonl, line 2: {folder}/audio/a.wav"]


def test_a_label_has_the_line_of_its_first_event_in_the_corpus(folder):
    (folder / "e.tsv").write_text("filename\tonset\toffset\tlabel\nz\t0\t1\tdog\nb\t0\t1\tcat\na\t0\t1\tdog\n")
    with pytest.warns(tad.CorpusWarning, match="have no audio"):
        corpus = tad.open_corpus(folder / "t.csv", events=folder / "e.tsv")
    assert corpus._index.event_places == {"cat": f"{folder}/e.tsv, line 3", "dog": f"{folder}/e.tsv, line 4"}
    assert place(corpus, "events") == str(folder / "audio/b.wav")


@pytest.mark.parametrize(
    ("labels", "told"),
    [
        (lambda: tad.Floats(field="mos"), r't\.csv, line 6: .*b\.wav: utterance "b" has the mos .x.'),
        (lambda: tad.MultiHot(["cat"], field="tags"), r'j\.csv, line 2: .*b\.wav: utterance "b" has .dog.'),
        (lambda: tad.Classes(["dog"], field="tags"), r'j\.csv, line 3: .*a\.wav: utterance "a"'),
        (lambda: tad.DecoderLabels(tad.Characters("dog", field="tags")), r"j\.csv, line 3: "),
        (lambda: tad.FrameLabels(["cat"], 0.01), r"'dgo' .*first in .*e\.txt, line 2\)"),
    ],
)
def test_a_pipeline_names_the_row_of_a_bad_value(folder, labels, told):
    (folder / "e.txt").write_text("a.wav\t0\t1\tcat\nb.wav\t0\t1\tdgo\n")
    corpus = tad.open_corpus(folder / "t.csv", join=folder / "j.csv", events=folder / "e.txt")
    with pytest.raises(tad.CorpusError, match=told):
        tad.Pipeline(corpus, labels=labels())


def test_a_shipped_index_names_the_table_where_it_is_now(folder, tmp_path_factory, monkeypatch):
    assert main(["index", str(folder / "t.csv")]) == 0
    moved = shutil.move(folder, tmp_path_factory.mktemp("moved"))
    monkeypatch.setattr(building, "probe_entries", None)
    assert place(tad.open_corpus(f"{moved}/t.csv"), "mos").startswith(f"{moved}/t.csv, line 6: ")
