"""Fields: looking them up, setting them, filtering and splitting by them."""

import copy
import pickle
from collections import Counter

import numpy as np
import pytest
from builders import missing, rows_by_id, signal, write_manifest, write_rows, write_spans
from hypothesis import given, settings
from hypothesis import strategies as st

import tfaudio_data as tad

pytestmark = pytest.mark.filterwarnings("error::tfaudio_data.CorpusWarning")


@pytest.fixture
def corpus(tmp_path):
    fields = {"classID": [i % 3 for i in range(60)], "text": ["ab"] * 60}
    return tad.open_corpus(write_spans(tmp_path, range(400, 460), **fields))


@pytest.fixture
def pandas():
    try:
        import pandas
    except ImportError:
        missing("pandas")
    return pandas


def test_a_field_is_found_in_any_letter_case(corpus):
    for name in ("classID", "classid"):
        assert corpus.field(name)[:4] == [0, 1, 2, 0] and len(corpus.filter(**{name: 1})) == 20
        assert (corpus[2][name], corpus[2].fields[name], name in corpus[2].fields) == (2, 2, True)
    with pytest.raises(KeyError):
        corpus[0].fields["class"]


def test_rows_are_taken_by_number(corpus):
    assert (corpus[0].id, corpus[np.int64(7)].id, corpus[-1].id) == ("u0", "u7", "u59")
    np.testing.assert_array_equal(corpus[-1].samples(), signal(459))
    for row, error in [(60, IndexError), (-61, IndexError), ("u0", TypeError), (slice(2), TypeError)]:
        with pytest.raises(error):
            corpus[row]


def test_fields_are_added_replaced_and_taken_away(corpus):
    view = corpus.with_fields(
        text=lambda utterance: utterance.text.upper() if utterance["classID"] else None,
        mos=np.where(np.arange(60) == 1, np.nan, 2.5),
        vector=np.eye(60, 2, dtype=np.float32),
        classid=[None] * 60,
    )
    assert [(each.text, each.fields) for each in view][:2] == [
        (None, {"mos": 2.5, "vector": [1, 0]}),
        ("AB", {"vector": [0, 1]}),
    ]
    assert (corpus.texts[1], corpus.field("classID")[1], view.ids) == ("ab", 1, corpus.ids)
    assert view._index.version != corpus._index.version != corpus.with_fields(mos=[1] * 60)._index.version


def test_other_fields_give_other_labels_and_the_same_draws(corpus):
    def rows(view):
        found = rows_by_id(tad.Pipeline(view, speeds=(0.9, 1.0, 1.1), labels=tad.Characters("ab")))
        return [(name, row["speed"]) for name, row in found.items()], found["u0"]["labels"].tolist()

    (order, labels), (new_order, new_labels) = rows(corpus), rows(corpus.with_fields(text=["ba"] * 60))
    assert order == new_order and labels == new_labels[::-1] != new_labels


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"mos": [1, 2]}, ValueError, "each of the 60"),
        ({"text": "x" * 60}, TypeError, "sequence"),
        ({"mos": dict.fromkeys(range(60))}, ValueError, "by id"),
        ({"duration": [1] * 60}, ValueError, "measured"),
        ({"text": [["a"]] * 60}, tad.CorpusError, '"u0" has .* where its text'),
        ({"events": [[(2, 1, "dog")]] * 60}, tad.CorpusError, '"u0" .* ends before it starts'),
    ],
)
def test_values_that_cannot_be_meant_are_refused(corpus, fields, error, message):
    with pytest.raises(error, match=message):
        corpus.with_fields(**fields)


@pytest.mark.parametrize(
    "change",
    [
        lambda corpus: setattr(corpus, "texts", ["x"] * 60),
        lambda corpus: setattr(corpus, "labels", [0] * 60),
        lambda corpus: corpus.__setitem__("label", [0] * 60),
        lambda corpus: corpus.texts.__setitem__(0, "x"),
        lambda corpus: corpus.ids.reverse(),
        lambda corpus: setattr(corpus[0], "text", "x"),
    ],
)
def test_a_corpus_cannot_be_changed(corpus, change):
    with pytest.raises((TypeError, AttributeError)):
        change(corpus)
    assert (corpus.ids[0], corpus.texts[0]) == ("u0", "ab")
    copy.copy(corpus.ids).reverse()


def test_a_corpus_and_a_mixture_can_be_pickled(corpus):
    view = corpus.filter(classID=1).with_fields(events=[[(0, 0.01, "a")]] * 20)
    loaded = pickle.loads(pickle.dumps(view))
    assert (loaded.ids, loaded[3].events) == (view.ids, [(0, 0.01, "a")])
    np.testing.assert_array_equal(loaded[0].samples(), signal(459)[:401])
    mixture = pickle.loads(pickle.dumps(tad.balance(corpus, "classID").with_fields(x=range(60))))
    assert (mixture.names, mixture[5]["x"]) == (["0", "1", "2"], 5)


def test_the_table_has_a_row_for_each_utterance(corpus, pandas):
    table = corpus.with_fields(channels=["left"] * 60).to_pandas().rename(columns=str.lower)
    assert table.iloc[1].to_dict() == {
        "id": "u1",
        "text": "ab",
        "duration": 401 / 16000,
        "num_samples": 401,
        "sample_rate": 16000,
        "channels": 1,
        "classid": 1,
        "field_channels": "left",
    }
    assert len(corpus.filter(table.classid == 1)) == len(corpus.filter(id=table.id[:20])) == 20
    gaps = pandas.Series([1, None] * 30, dtype="Int64", index=range(60, 0, -1))
    assert corpus.with_fields(x=gaps).field("x")[:2] == [1, None]
    by_id = table.set_index("id").num_samples[:0:-1]
    assert corpus.with_fields(x=by_id, y=by_id.to_dict())[1].fields.items() >= {("x", 401), ("y", 401)}


@pytest.mark.parametrize(
    "wanted", [range(1, 3), {1: 0, 2: 0}.keys(), iter([1, 2]), np.array([1.0, 2.0]), ("1", "2.0"), {1, 2}]
)
def test_a_filter_takes_any_collection(corpus, wanted):
    assert corpus.filter(classID=wanted).ids == [f"u{i}" for i in range(60) if i % 3]


def test_a_filter_finds_items_of_lists_and_other_spellings(corpus):
    view = corpus.with_fields(tags=[["dog", "cat"], ["dog"], None] * 20, id=[f"a/caf\u00e9{i}" for i in range(60)])
    assert [len(view.filter(tags=tags)) for tags in ("dog", "cat", None)] == [40, 20, 20]
    assert view.filter(ids=["a\\cafe\u03017"]).ids == ["a/caf\u00e97"]


def test_values_that_match_nothing_are_told_once(corpus):
    with pytest.warns(tad.CorpusWarning, match="has the classID 'cats', 7") as caught:
        assert len(corpus.filter(classID=[1, "cats", 7], text=["ab", "c"])) == 20
    assert len(caught) == 1 and "the text 'c'" in str(caught[0].message)
    with pytest.raises(tad.CorpusError, match="has the classID 'cats'"):
        corpus.filter(classID="cats")


def test_one_speaker_in_several_spellings_is_in_one_part(corpus):
    speakers = [kind(i) for kind in (int, float, "{}.00".format) for i in range(20)]
    parts = corpus.with_fields(speaker=speakers).split(0.7, by="speaker")
    plain = corpus.with_fields(speaker=[*range(20)] * 3).split(0.7, by="speaker")
    assert [part.ids for part in parts] == [part.ids for part in plain]


@settings(max_examples=25)
@given(
    st.lists(st.integers(0, 4), min_size=60, max_size=60), st.sampled_from([(0.8, 0.2), (0.6, 0.2, 0.2), (0.25,) * 4])
)
def test_stratified_parts_have_each_value_in_their_shares(corpus, labels, shares):
    parts = corpus.with_fields(label=labels).split(shares, stratify="label")
    assert sorted(name for part in parts for name in part.ids) == sorted(corpus.ids)
    for part, share in zip(parts, shares, strict=True):
        counts = Counter(part.field("label"))
        assert all(abs(counts[label] - share * total) < 1 for label, total in Counter(labels).items())
        assert abs(len(part) - 60 * share) < 3


def test_a_stratified_split_keeps_groups_whole_and_follows_its_seed(corpus, tmp_path):
    view = corpus.with_fields(speaker=[i // 3 for i in range(60)], label=[i < 15 for i in range(60)])
    first, second = view.split(0.8, by="speaker", stratify="label")
    assert set(first.speakers).isdisjoint(second.speakers) and Counter(second.field("label")) == {True: 3, False: 9}
    held_out = [set(view.split(0.8, stratify="label", seed=seed)[1].ids) for seed in (0, 1)]
    rows = [{"audio_filepath": "long.wav", "id": f"u{i}", "label": i < 15} for i in reversed(range(60))]
    reordered = tad.open_corpus(write_rows(tmp_path / "other.json", rows))
    assert set(reordered.split(0.8, stratify="label")[1].ids) == held_out[0] != held_out[1]


def test_a_table_opens_in_row_order_with_its_types(tmp_path, pandas):
    write_manifest(tmp_path, [400, 500, 600])
    columns = {"path": ["u2.wav", "u0.wav"], "fold": [5, 1], "code": ["007", "7"], "tags": [["a"], []]}
    frame = pandas.DataFrame(columns, index=[9, 3])
    for table in (columns, frame, frame.to_dict("records")):
        corpus = tad.open_corpus(table, data_root=tmp_path)
        assert (corpus.ids, corpus.num_samples.tolist()) == (["u2", "u0"], [600, 400])
        assert [each.fields for each in corpus] == frame.drop(columns="path").to_dict("records")
    assert tad.open_corpus(frame.assign(fold=[2, 3]), data_root=tmp_path).field("fold") == [2, 3]
    scores = pandas.DataFrame({"id": ["u2", "u1", "u0"], "mos": [3.5, 2, 1]})
    assert tad.open_corpus(tmp_path, join=scores).field("mos") == [1, 2, 3.5]
    with pytest.raises(tad.CorpusError, match="<table>: the corpus is empty"):
        tad.open_corpus(frame[:0])


def test_typed_cells_split_and_filter_as_they_are_written(tmp_path):
    write_manifest(tmp_path, [400] * 12)
    rows = [{"path": f"u{i}.wav", "level": f"{i // 2}.50", "good": ["TRUE", "FALSE"][i % 2]} for i in range(12)]
    (tmp_path / "m.csv").write_text("\n".join(map(",".join, [rows[0], *(row.values() for row in rows)])))
    typed, texts = tad.open_corpus(tmp_path / "m.csv"), tad.open_corpus(rows, data_root=tmp_path)
    assert typed[2].fields == {"level": 1.5, "good": True} and typed.field_names == ["good", "level"]
    assert [part.ids for part in typed.split(3, by="level")] == [part.ids for part in texts.split(3, by="level")]
    assert typed.filter(level="1.50", good=True).ids == typed.filter(level=1.5, good="TRUE").ids == ["u2"]
