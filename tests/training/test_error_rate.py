import keras
import numpy as np
import pytest
from builders import missing, write_spans
from hypothesis import given, settings
from hypothesis import strategies as st

import tfaudio_data as tad
from tfaudio_data.training.error_rate import error_rate

TEXTS = st.text("ab \té", max_size=12)


@settings(max_examples=60)
@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=4))
def test_the_rates_are_jiwer_s(pairs):
    try:
        import jiwer
    except ImportError:
        missing("jiwer")
    references, hypotheses = map(list, zip(*pairs, strict=True))
    assert error_rate(references, hypotheses, "word") == pytest.approx(jiwer.wer(references, hypotheses))
    assert error_rate(references, hypotheses, "character") == pytest.approx(jiwer.cer(references, hypotheses))


@pytest.fixture
def corpus(tmp_path):
    texts = ["A b!", "b", "a a b", "b a"]
    return tad.open_corpus(write_spans(tmp_path, [400, 401, 402, 403], text=texts, group=[0, 0, 0, 1]))


def lengths_model():
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, kernel_initializer="ones")])
    model.compile(keras.optimizers.SGD(0.0), "mse", jit_compile=False)
    return model


def select(batch):
    return batch["input_lengths"][:, None], batch["speed"], batch["weight"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::tfaudio_data.errors.CorpusWarning")
@pytest.mark.parametrize(
    "options", [{"fixed_shapes": True, "batch_size": 3}, {"rank": 1, "num_ranks": 2}, {"sub_epochs": 2}, None]
)
def test_each_utterance_counts_once_and_as_the_encoder_spells_it(corpus, options):
    characters = tad.Characters("ab ", lower=True, unknown="drop")
    source = corpus if options else tad.balance(corpus, "group")
    pipeline, model = tad.Pipeline(source, labels=characters, num_buckets=1, **options or {}), lengths_model()
    said = {400: "a b", 401: "", 402: "a b b b", 403: "b a"}
    assert tad.ErrorRate(pipeline, lambda output: said[output.item()], select=select).score(model) == 3 / 8
    assert {name: output.item() for name, output in pipeline.predict(model, select).items()} == dict(
        zip(corpus.ids, said, strict=True)
    )


def test_it_drives_checkpoints_and_early_stopping_from_any_place_in_the_list(corpus, tmp_path):
    pipeline, said = tad.Pipeline(corpus), iter(np.repeat(["", "b", "x x x x", "x x x x", "b"], 4))
    callbacks = [
        keras.callbacks.ModelCheckpoint(str(tmp_path / "{epoch}.keras"), "val_wer", save_best_only=True),
        keras.callbacks.EarlyStopping("val_wer", patience=2),
        tad.ErrorRate(pipeline, lambda output: str(next(said))),
    ]
    history = lengths_model().fit(**pipeline.fit_args(callbacks, select), epochs=5, verbose=0).history
    assert history["val_wer"] == [1, 5 / 8, 2, 2]
    assert sorted(path.stem for path in tmp_path.glob("*.keras")) == ["1", "2"]


def test_a_corpus_without_texts_is_refused_before_training(tmp_path):
    with pytest.raises(tad.CorpusError, match='"u0" has no text to score against'):
        tad.ErrorRate(tad.Pipeline(tad.open_corpus(write_spans(tmp_path, [400]))), str)
