import dataclasses
import inspect
from functools import partial

import pytest
from builders import batches, same_batches, write_spans

import tfaudio_data as tad
from tfaudio_data.order.settings import implied_settings
from tfaudio_data.pipeline.settings import Settings


def test_each_argument_of_a_pipeline_is_a_setting_with_the_same_default():
    arguments = {name: each.default for name, each in inspect.signature(tad.Pipeline).parameters.items()}
    fields = {
        each.name: each.default for kind in Settings.__annotations__.values() for each in dataclasses.fields(kind)
    }
    for implied in (*implied_settings(200, None), "as_stored"):
        del fields[implied]
    assert arguments == fields | {
        "corpus": inspect.Parameter.empty,
        "input_context": None,
        "rank": None,
        "num_ranks": None,
    }


def test_renaming_a_class_changes_no_draw_and_no_state(tmp_path, request):
    corpus = tad.open_corpus(write_spans(tmp_path, [500, 900], text="ab"))

    def build():
        return tad.Pipeline(corpus, augment=[tad.Gain(-9, 9)], labels=tad.Characters("ab"))

    before = build()
    expected, state = batches(before), before.state(1)
    for kind in (tad.Gain, tad.Characters):
        request.addfinalizer(partial(setattr, kind, "__name__", kind.__name__))
        kind.__name__ = "Renamed"
    after = build()
    assert same_batches(batches(after), expected)
    assert after.state(1) == state


@pytest.mark.parametrize(("probability", "seed", "named"), [(1, 0, None), (0.5, 0, "probability"), (1, 7, "seed")])
def test_a_setting_that_a_state_lacks_counts_as_its_default(tmp_path, probability, seed, named):
    corpus = tad.open_corpus(write_spans(tmp_path, [500, 900]))
    pipeline = tad.Pipeline(corpus, augment=[tad.Gain(-9, 9, probability=probability)], seed=seed)
    state = pipeline.state(2)
    del state["settings"]["seed"], state["settings"]["augment"][0]["probability"]
    if named:
        with pytest.raises(ValueError, match=f"{named} was"):
            pipeline.resume(state)
    else:
        assert pipeline.resume(state) == (2, 0)
