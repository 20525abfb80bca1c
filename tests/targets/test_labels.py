import os

import numpy as np
import pytest
from builders import rows_by_id, write_spans
from hypothesis import given
from hypothesis import strategies as st

import tfaudio_data as tad
from tfaudio_data.index.derived import derived
from tfaudio_data.index.index import Index
from tfaudio_data.targets import encoding, values


@given(st.text(min_size=1))
def test_any_text_survives_encoding(text):
    characters = tad.Characters(sorted(set(text)))
    assert characters.decode([*characters.encode(text), 0, 0]) == text
    assert max(characters.encode(text)) == len(characters) - 1


def test_a_pipeline_gives_each_character_of_any_script_its_label(tmp_path, monkeypatch):
    monkeypatch.setattr(values, "CHUNK_ROWS", 3)
    texts = ["", "añ", "", "ab", "", "b", "言𝄞", "\x00é", "a", "", ""]
    corpus = tad.open_corpus(write_spans(tmp_path, [400] * len(texts), text=texts))
    alphabet = sorted(set("".join(texts)))
    rows = rows_by_id(tad.Pipeline(corpus, labels=tad.Characters.from_corpus(corpus)))
    found = [rows[name]["labels"][: rows[name]["label_lengths"]].tolist() for name in corpus.ids]
    assert found == [[alphabet.index(character) + 1 for character in text] for text in texts]


def test_ctc_decoding_joins_repeats_unless_a_blank_parts_them():
    assert tad.Characters("ab").decode_ctc(np.eye(3)[[1, 1, 0, 1, 2, 2, 0]]) == "aab"


def test_classes_that_are_numbers_are_sorted_as_numbers(tmp_path):
    corpus = tad.open_corpus(write_spans(tmp_path, [400] * 3, label=[10, 2, "2"]))
    assert tad.Classes.from_corpus(corpus, field="label").names == ["2", "10"]
    with pytest.raises(tad.CorpusError, match='has no "text"'):
        tad.Classes.from_corpus(corpus)


def test_integers_pass_through_however_they_are_written(tmp_path):
    written = [[3, 0, 7], "3 0 7", "3,0,7", "[3, 0, 7]", [[3], [0], [7]], [3.0, 0.0, 7.0]]
    corpus = tad.open_corpus(write_spans(tmp_path, [400] * 10, states=[*written, 9, [1.5], [-1], "three"]))
    integers = tad.Integers.from_corpus(corpus, field="states")
    with pytest.warns(tad.CorpusWarning):
        pipeline = tad.Pipeline(corpus, labels=integers, on_error="skip")
    found = [row["labels"][: row["label_lengths"]].tolist() for _, row in sorted(rows_by_id(pipeline).items())]
    assert (found, len(integers)) == ([[3, 0, 7]] * 6 + [[9]], 10)
    assert [problem.id for problem in pipeline.skipped] == ["u7", "u8", "u9"]
    with pytest.raises(ValueError, match=r"label 10 .* num_labels is 10"):
        integers.encode([10])


@pytest.mark.filterwarnings("ignore::tfaudio_data.errors.CorpusWarning")
def test_a_large_corpus_is_encoded_once_for_each_encoder_and_version(tmp_path, monkeypatch):
    for module in (values, encoding):
        monkeypatch.setattr(module, "CACHED_FROM_ROWS", 3)

    def labels_of(encoder, **options):
        pipeline = tad.Pipeline(corpus, labels=encoder, on_error="skip", **options)
        found = {name: row["labels"][: row["label_lengths"]].tolist() for name, row in rows_by_id(pipeline).items()}
        return found, [f"{problem.id} {problem.cause}" for problem in pipeline.skipped]

    corpus = tad.open_corpus(write_spans(tmp_path, [400, 400, 800], text=["ab", "b", None]))
    expected = ({"u0": [1, 2], "u1": [2]}, ['u2 has no "text"'])
    assert labels_of(tad.Characters.from_corpus(corpus), max_seconds=0.03) == (expected[0], [])
    with monkeypatch.context() as patch:
        patch.setattr(Index, "field", None)
        assert labels_of(tad.Characters.from_corpus(corpus)) == expected
    assert labels_of(tad.Characters("ba"))[0] == {"u0": [2, 1], "u1": [1]}
    corpus = tad.open_corpus(write_spans(tmp_path, [400, 400, 800], text=["ba", "a", None]))
    assert labels_of(tad.Characters("ab"))[0] == {"u0": [2, 1], "u1": [1]}


def test_a_damaged_or_unwritable_cache_of_arrays_costs_only_time(tmp_path, cache_folder, monkeypatch):
    index = tad.open_corpus(write_spans(tmp_path, [400]))._index
    assert derived(index, "x", lambda: {"a": np.arange(99)})["a"].sum() == 4851
    os.truncate(next(cache_folder.glob("derived-*/" + "?" * 32)), 200)
    assert derived(index, "x", lambda: {"a": np.arange(5)})["a"].sum() == 10
    assert derived(index, "x", None)["a"].sum() == 10
    monkeypatch.setenv("TFAUDIO_DATA_CACHE", str(tmp_path / "long.wav"))
    with pytest.warns(tad.CorpusWarning, match="cannot be cached"):
        assert derived(index, "x", lambda: {"a": np.arange(3)})["a"].sum() == 3


def labels_by_id(pipeline):
    rows = rows_by_id(pipeline)
    return [np.ravel(rows[name]["labels"])[: rows[name]["label_lengths"]].tolist() for name in sorted(rows)]


@pytest.mark.parametrize(
    ("written", "names", "labels"),
    [
        ([7, 7.0, "7.0", 10, 10.0], ["7", "10"], [0, 0, 0, 1, 1]),
        ([7.0, 10.0], ["10.0", "7.0"], [1, 0]),  # as the first release numbered them
        (["007", 7, "1.10", 1.1], ["007", "1.1", "1.10", "7"], [0, 3, 2, 1]),
    ],
)
def test_a_number_is_one_class_however_it_is_written(tmp_path, written, names, labels):
    corpus = tad.open_corpus(write_spans(tmp_path, [400] * len(written), label=written))
    classes = tad.Classes.from_corpus(corpus, field="label")
    assert classes.names == names
    assert labels_by_id(tad.Pipeline(corpus, labels=classes)) == [[label] for label in labels]


@pytest.mark.parametrize("gap", [float("nan"), None, "", " "])
def test_a_missing_value_is_no_class(tmp_path, gap):
    corpus = tad.open_corpus(write_spans(tmp_path, [400] * 3, label=["yes", gap, "no"]))
    classes = tad.Classes.from_corpus(corpus, field="label")
    assert classes.names == ["no", "yes"]
    with pytest.raises(tad.CorpusError, match='"u1" has '):
        tad.Pipeline(corpus, labels=classes)


def test_characters_fold_the_case_and_say_once_what_they_drop(tmp_path, monkeypatch):
    monkeypatch.setattr(encoding, "CACHED_FROM_ROWS", 1)
    corpus = tad.open_corpus(write_spans(tmp_path, [400] * 4, text=["!!", "Ab, BA!", "", "Äb"]))
    assert tad.Characters.from_corpus(corpus, lower=True).alphabet == " !,abä"
    for _ in ("encoded", "cached"):
        with pytest.warns(tad.CorpusWarning, match=r"5 character.*'!' \(3\), ',' \(1\), 'ä' \(1\)") as caught:
            pipeline = tad.Pipeline(corpus, labels=tad.Characters("ab ", lower=True, unknown="drop"))
        assert len(caught) == 1
        assert labels_by_id(pipeline) == [[], [1, 2, 3, 2, 1], [], [2]]
    with pytest.raises(ValueError, match=r"\['A'\].*lower case"):
        tad.Characters("Ab", lower=True)


def test_a_subclass_s_own_encoding_reaches_the_batch_and_is_never_cached(tmp_path, monkeypatch):
    monkeypatch.setattr(encoding, "CACHED_FROM_ROWS", 1)
    corpus = tad.open_corpus(write_spans(tmp_path, [400] * 2, text=["ab", "b"]))

    class Ended(tad.Characters):
        def encode(self, text):
            return [*super().encode(text), self.last]

    class Swapped(tad.Classes):
        def encode(self, value):
            return 1 - super().encode(value)

    class Shifted(tad.Subwords):
        def encode(self, text):
            return [1]

    for Ended.last in (1, 2):
        assert labels_by_id(tad.Pipeline(corpus, labels=Ended("ab"))) == [[1, 2, Ended.last], [2, Ended.last]]
    assert labels_by_id(tad.Pipeline(corpus, labels=tad.DecoderLabels(Ended("ab")))) == [[1, 2, 2, 4], [2, 2, 4]]
    assert labels_by_id(tad.Pipeline(corpus, labels=Swapped(["ab", "b"]))) == [[1], [0]]
    assert labels_by_id(tad.Pipeline(corpus, labels=Shifted.from_corpus(corpus))) == [[1], [1]]
    with pytest.raises(ValueError, match="Shifted has an encoding of its own"):
        tad.Pipeline(corpus, labels=Shifted.from_corpus(corpus, nbest=2))
    Ended.last = 300
    with pytest.raises(ValueError, match=r"Ended gave the label 300.*only 0 to 2"):
        tad.Pipeline(corpus, labels=Ended("ab"))
