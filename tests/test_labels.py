import doctest
import importlib

import numpy as np
import pytest
from builders import write_spans
from hypothesis import given
from hypothesis import strategies as st

import tfaudio_data as tad


@given(st.text(min_size=1))
def test_any_text_survives_encoding(text):
    characters = tad.Characters(sorted(set(text)))
    assert characters.decode([*characters.encode(text), 0, 0]) == text
    assert max(characters.encode(text)) == len(characters) - 1


def test_ctc_decoding_joins_repeats_unless_a_blank_parts_them():
    assert tad.Characters("ab").decode_ctc(np.eye(3)[[1, 1, 0, 1, 2, 2, 0]]) == "aab"


def test_classes_that_are_numbers_are_sorted_as_numbers(tmp_path):
    corpus = tad.open_corpus(write_spans(tmp_path, [400] * 3, label=[10, 2, "2"]))
    assert tad.Classes.from_corpus(corpus, field="label").names == ["2", "10"]
    with pytest.raises(tad.CorpusError, match='has no "text"'):
        tad.Classes.from_corpus(corpus)


@pytest.mark.parametrize("module", ["labels", "plan.boundaries", "plan.lengths"])
def test_docstring_examples_hold(module):
    results = doctest.testmod(importlib.import_module(f"tfaudio_data.{module}"))
    assert results.attempted
    assert not results.failed
