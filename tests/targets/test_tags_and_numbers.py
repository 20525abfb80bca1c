import pickle

import numpy as np
import pytest
import tensorflow as tf
from builders import rows_by_id

import tfaudio_data as tad
from tfaudio_data.targets import lists
from tfaudio_data.targets.multi_hot import tags_in


def values_of(pipeline, name):
    rows = rows_by_id(pipeline)
    return [rows[key][name].tolist() for key in sorted(rows)]


@pytest.mark.parametrize(
    "text", ["a,b c", " a ; b c ;", "a|b c", "['a', 'b c']", '["a","b c"]', "['a' 'b c']", "[a, b c]", '"a","b c"']
)
def test_lists_as_users_write_them(text):
    assert tags_in(text) == ["a", "b c"]


@pytest.mark.parametrize("cached_from", [pytest.param(0, marks=pytest.mark.slow), 100])
def test_tags_and_numbers_reach_the_batch(with_values, monkeypatch, cached_from):
    monkeypatch.setattr(lists, "CACHED_FROM_ROWS", cached_from)
    corpus = with_values(
        main=["dog", "rain", "dog"],
        more=[["wind", "dog"], "[]", "rain;wind"],
        mos=[1.5, "4", "3,5"],
        pair=[[1, 2], "[0.5, -1e3]", "3 4"],
    )
    tags = tad.MultiHot.from_corpus(corpus, field=["main", "more"])
    labels = {"tags": tags, "mos": tad.Floats(field="mos"), "both": tad.Floats(field=["mos", "pair"])}
    pipeline = tad.Pipeline(corpus, labels=pickle.loads(pickle.dumps(labels)))
    assert tags.names == ["dog", "rain", "wind"]
    assert values_of(pipeline, "tags") == [[1, 0, 1], [0, 1, 0], [1, 1, 1]]
    assert values_of(pipeline, "mos") == [1.5, 4, 3.5]
    assert values_of(pipeline, "both") == [[1.5, 1, 2], [4, 0.5, -1000], [3.5, 3, 4]]


@pytest.mark.parametrize(
    ("target", "values", "cause"),
    [
        (tad.MultiHot(["a", "b"], field="x"), ["a", "a,c", "b"], "has 'c' in its x, which is not one of the names"),
        (tad.MultiHot(["a", "b"], field="x"), ["a", None, "b"], 'has no "x"'),
        (tad.Floats(field="x"), [1, "n/a", 2], "has the x 'n/a', which is not a finite number"),
        (tad.Floats(field="x"), [1, "inf", 2], "has the x 'inf', which is not a finite number"),
        (tad.Floats(field="x"), [1, 1e39, 2], "has the x 1e.39, which is not a finite number"),
        (tad.Floats(field="x"), [1, float("nan"), 2], 'has no "x"'),
        (tad.Floats(field="x"), [[1, 2], [1], [3, 4]], r"has 1 number\(s\) in its x, but most have 2"),
        (tad.Integers(3, field="x", hop_seconds=0.01), [[1] * 5, [1] * 40, [1] * 6], "lasts 0.055 s, but has 40"),
        (tad.FrameLabels(["a"], 0.01), [[], [(0, 0.01, "b")], []], "has the event 'b' at 0 s, which is not one"),
    ],
)
def test_a_bad_value_is_named_and_never_becomes_a_zero(with_values, target, values, cause):
    corpus = with_values(**{"events" if isinstance(target, tad.FrameLabels) else "x": values})
    with pytest.raises(tad.CorpusError, match=f'u1.wav: utterance "u1" {cause}'):
        tad.Pipeline(corpus, labels=target)


def test_a_table_gives_its_tags_and_numbers_and_leaves_bad_rows_out_if_asked(folder_of):
    folder = folder_of("clips", [np.full(800, 0.1)] * 4)
    (table := folder / "table.csv").write_text('path,tags,mos\nu0.wav,"b,a",1.50\nu1.wav,,2\nu2.wav,a,?\nu3.wav,b,4\n')
    corpus = tad.open_corpus(table)
    labels = {"tags": tad.MultiHot.from_corpus(corpus, field="tags"), "mos": tad.Floats(field="mos")}
    with pytest.warns(tad.CorpusWarning, match="has the mos '\\?'"):
        pipeline = tad.Pipeline(corpus, labels=labels, on_error="skip")
    assert values_of(pipeline, "tags") == [[1, 1], [0, 0], [0, 1]] and values_of(pipeline, "mos") == [1.5, 2, 4]


def test_a_comma_that_may_be_decimal_is_not_guessed(with_values):
    with pytest.raises(tad.CorpusError, match="'3,5', which may be one number or two"):
        tad.Pipeline(with_values(x=["3,5", "4,5"]), labels=tad.Floats(field="x"))


class Seconds(tad.Target):
    def bind(self, setup):
        durations = setup.corpus.durations.astype(np.float32)

        class Durations(tad.Lookup):
            def __call__(self, rows):
                return tf.where(rows.usable, tf.gather(durations, rows.index), 0)

        return Durations()


def test_a_target_of_ones_own(with_values):
    assert values_of(tad.Pipeline(with_values(x=[0, 0]), labels=Seconds()), "labels") == pytest.approx([0.05, 0.055])
