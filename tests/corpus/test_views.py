"""Filtering, splitting, concatenating, and joining by id."""

import zipfile

import numpy as np
import pytest
from builders import clips, rows_by_id, signal, write_oggzip, write_rows, write_spans
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import assert_samples, opened, write_hdf

import tfaudio_data as tad

pytestmark = pytest.mark.filterwarnings("error::tfaudio_data.CorpusWarning")


@pytest.fixture
def corpus(tmp_path):
    fields = {"speaker": [i % 7 for i in range(1100)], "text": ["é" * (i % 3) for i in range(1100)]}
    return tad.open_corpus(write_spans(tmp_path, range(400, 1500), **fields))


def test_each_kind_of_condition_selects_its_utterances(corpus):
    for view, rows in [
        (
            corpus.filter(lambda u: u.speaker == 3 and u.text and u.duration > 0.08),
            [i for i in range(881, 1100) if i % 7 == 3 and i % 3],
        ),
        (corpus.filter(corpus.num_samples < 403), [0, 1, 2]),
        (corpus.filter([1099, 5]), [5, 1099]),
        (corpus.filter(slice(-2, None)), [1098, 1099]),
        (corpus.filter(ids={"u7", "u1050"}), [7, 1050]),
        (corpus.filter(speaker=["1", 2], max_seconds=409 / 16000, min_seconds=402 / 16000), [2, 8, 9]),
    ]:
        assert (view.ids, view.texts) == ([f"u{i}" for i in rows], ["é" * (i % 3) for i in rows])
        assert_samples(view, [signal(1499)[: 400 + i] for i in rows])
    assert corpus.filter([1050]).num_shards == 1
    assert len({view._index.version for view in (corpus, corpus.filter([1]), corpus.filter([2]))}) == 3


def test_conditions_that_cannot_be_meant_are_named(corpus):
    with pytest.raises(tad.CorpusError, match="leaves none"):
        corpus.filter(speaker=9)
    with pytest.raises(tad.CorpusError, match='has no "speeker"'):
        corpus.filter(speeker=1)
    with pytest.raises(ValueError, match="1100 booleans"):
        corpus.filter([True, False])
    with pytest.warns(tad.CorpusWarning, match="1 of the ids"):
        corpus.filter(ids=["u1", "x"])
    with pytest.raises(ValueError, match="add up to 1"):
        corpus.split([0.5, 0.4])
    with pytest.raises(tad.CorpusError, match="too few for 8 parts"):
        corpus.split(8, by="speaker")


@settings(max_examples=20)
@given(st.lists(st.integers(1, 500), min_size=1, max_size=7), st.sampled_from(["id", "speaker"]), st.integers(0, 9))
def test_parts_hold_each_utterance_once_and_share_no_group(corpus, weights, by, seed):
    shares = np.array(weights) / sum(weights)
    parts = corpus.split(shares, by=by, seed=seed)
    assert sorted(name for part in parts for name in part.ids) == sorted(corpus.ids)
    assert sum(len(set(part.field(by))) for part in parts) == len(set(corpus.field(by)))
    assert all(map(len, parts))
    if by == "id":
        np.testing.assert_allclose([len(part) for part in parts], shares * 1100, atol=3)


def test_a_split_depends_on_the_seed_and_not_on_the_order(corpus):
    turned = corpus.filter(slice(500, None)) + corpus.filter(slice(500))
    assert (
        set(turned.split(0.9)[1].ids) == set(corpus.split([0.9, 0.1])[1].ids) != set(corpus.split(0.9, seed=1)[1].ids)
    )


def test_an_utterance_keeps_its_speed_in_any_view(corpus, tmp_path):
    other = tad.open_corpus(write_oggzip(tmp_path / "a.zip", clips("ab")))
    view = tad.Corpus.concatenate([other, *corpus.filter(speaker=2).split(2)])
    whole, part = (rows_by_id(tad.Pipeline(each, speeds=(0.9, 1.0, 1.1))) for each in (corpus, view))
    assert len(part) == 2 + 157
    for name in set(part) - set("ab"):
        np.testing.assert_array_equal(part[name]["inputs"], whole[name]["inputs"])
    with pytest.warns(tad.CorpusWarning, match="Ids repeat 2"):
        other + other


@pytest.fixture
def audio(tmp_path):
    return [write_oggzip(tmp_path / f"{names}.zip", clips(names)) for names in ("ab", "cd")]


def targets(path, **sequences):
    arrays = {name: np.array(values, np.int32) for name, values in sequences.items()}
    return write_hdf(path, arrays, attributes={"inputPattSize": 50})


def test_parallel_files_join_by_id_whatever_their_order_and_number(audio, tmp_path):
    files = [targets(tmp_path / "t1.hdf", d=[4], a=[1, 1], c=[]), targets(tmp_path / "t2.hdf", b=[2])]
    (tmp_path / "speakers.csv").write_text("ID;Speaker\nb;y\na;x\nd;w\nc;z\n")
    with zipfile.ZipFile(tmp_path / "texts.zip", "w") as archive:
        archive.writestr("texts.txt", repr([{"seq_name": name, "text": name.upper()} for name in "dcba"]))
    files += [tmp_path / "speakers.csv", tmp_path / "texts.zip"]
    for corpus in (tad.open_corpus([*files, *audio]), tad.open_corpus(audio, join=files)):
        assert (corpus.ids, corpus.texts, corpus.speakers) == (list("abcd"), list("ABCD"), list("xyzw"))
        assert corpus.field("classes") == [[1, 1], [2], [], [4]]
        assert corpus._index["fingerprint"].tolist() == tad.open_corpus(audio)._index["fingerprint"].tolist()


def test_parallel_files_can_be_given_names(audio, tmp_path):
    bpe, phones = (targets(tmp_path / f"{n}.hdf", **{name: [n, n] for name in "abcd"}) for n in (1, 2))
    (tmp_path / "de.txt").write_text("a eins\nb zwei\nc drei\nd vier\n")
    with pytest.raises(tad.CorpusError, match='second, different "classes"'):
        tad.open_corpus([*audio, bpe, phones])
    first = next(iter(tad.open_corpus(audio, join={"bpe": bpe, "phones": phones, "german": tmp_path / "de.txt"})))
    assert (first.text, first.fields) == ("text a", {"bpe": [1, 1], "phones": [2, 2], "german": "eins"})


def test_ids_without_a_partner_are_reported(audio, tmp_path):
    rows = write_rows(tmp_path / "t.jsonl", [{"id": name, "topic": 1} for name in "abcx"])
    corpus, told = opened([*audio, rows])
    assert corpus.field("topic") == [1, 1, 1, None]
    assert '"x", have no audio' in told and '"d" has no "topic"' in told
    with pytest.raises(tad.CorpusError, match="none of its ids"):
        tad.open_corpus(audio, join=targets(tmp_path / "t.hdf", x=[1]))
