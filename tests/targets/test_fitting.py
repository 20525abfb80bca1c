"""Labels of a whole utterance are never given beside a part of it."""

import numpy as np
import pytest
from builders import rows_by_id

import tfaudio_data as tad


@pytest.fixture
def corpus(folder_of):
    corpus = tad.open_corpus(folder_of("speech", [np.full(16000, 0.1), np.full(32000, 0.1)]))
    return corpus.with_fields(text=["ab", "ba"], states=[list(range(98)), list(range(198))], speaker=[3, 4])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"augment": [tad.RandomCrop(1.5, short="keep")]}, '"u1" can last 2 s'),
        ({"augment": [tad.FixedLength(2)], "speeds": (0.8, 1)}, '"u1" can last 2.5 s'),
        ({"augment": [tad.TimeStretch(0.5, 1), tad.CenterCrop(3)]}, '"u1" can last 4 s'),
        ({"augment": [tad.RandomCrop(3)]}, '"u0" would be played in a loop'),
        ({"augment": [tad.TimeShift(0.1)]}, "pushes audio out of the row"),
    ],
)
def test_a_sequence_beside_a_crop_is_refused(corpus, options, cause):
    characters = tad.Characters("ab")
    for labels in (characters, tad.DecoderLabels(characters), tad.Integers(200, field="states")):
        with pytest.raises(ValueError, match=cause):
            tad.Pipeline(corpus, labels=labels, **options)


def test_classes_and_crops_that_only_pad_are_allowed(corpus):
    speakers = {"class": tad.Classes([3, 4], field="speaker"), "number": tad.Integers(5, field="speaker")}
    assert tad.Pipeline(corpus, augment=[tad.RandomCrop(0.5)], labels=speakers).num_utterances == 2
    padded = tad.Pipeline(corpus, augment=[tad.FixedLength(2)], labels=tad.Characters("ab"))
    assert padded.epoch(0).element_spec["labels"].shape.as_list() == [None, 2]


def test_an_alignment_without_its_hop_is_refused_beside_speeds_and_on_windows(corpus):
    states = tad.Integers(200, field="states")
    with pytest.raises(ValueError, match=r"hop_seconds=0.01\)"):
        tad.Pipeline(corpus, speeds=(0.9, 1.1), labels=states)
    with pytest.raises(tad.CorpusError, match='is a window, but has the "states" of its whole utterance'):
        tad.Pipeline(corpus.windows(0.5), labels=states)


def test_an_alignment_of_the_features_own_frames_comes_as_it_is_stored(corpus):
    states = tad.Integers(200, field="states", hop_seconds=0.01)
    for row in rows_by_id(tad.Pipeline(corpus, features="kaldi_fbank", labels=states)).values():
        assert row["labels"][: row["label_lengths"]].tolist() == list(range(row["input_lengths"]))


def test_a_window_has_its_part_of_the_alignment(corpus):
    windows = corpus.windows(0.5)
    rows = rows_by_id(tad.Pipeline(windows, labels=tad.Integers(200, field="states", hop_seconds=0.01)))
    for window in windows:
        first, last = round(window.fields["window_start"] * 100), window.fields["states"][-1]
        assert rows[window.id]["labels"].tolist() == np.minimum(np.arange(first, first + 50), last).tolist()
