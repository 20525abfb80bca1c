import io
import json
import random
from collections import Counter

import numpy as np
import pytest
import sentencepiece
from builders import batches, rows_by_id, write_spans

import tfaudio_data as tad

WORDS = ["the", "then", "there", "other", "mother", "naïve", "état", "語音", "hear", "here", "rather", "at"]
_random = random.Random(0)
TEXTS = [" ".join(_random.choices(WORDS, k=_random.randint(1, 6))) for _ in range(60)]


def corpus_of(folder, texts):
    folder.mkdir(exist_ok=True)
    return tad.open_corpus(write_spans(folder, [400 + i % 7 for i in range(len(texts))], text=texts))


def model_file(folder, model_type, **options):
    """As SentencePiece trains it by default."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXTS),
        model_writer=model,
        **{"model_type": model_type, "vocab_size": 32, "hard_vocab_limit": False, "minloglevel": 2} | options,
    )
    (folder / "m.model").write_bytes(model.getvalue())
    return folder / "m.model"


def labels_by_id(pipeline, epoch=0):
    rows = rows_by_id(pipeline, epoch)
    return {name: tuple(row["labels"][: row["label_lengths"]].tolist()) for name, row in rows.items()}


@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
def test_labels_are_the_librarys_ids_plus_one_and_are_tokenised_once(tmp_path, monkeypatch, model_type):
    path, corpus = model_file(tmp_path, model_type), corpus_of(tmp_path, TEXTS)
    library, subwords = sentencepiece.SentencePieceProcessor(str(path)), tad.Subwords(path)
    expected = {f"u{i}": tuple(piece + 1 for piece in library.encode(text)) for i, text in enumerate(TEXTS)}
    tad.Pipeline(corpus, labels=subwords)
    monkeypatch.setattr(sentencepiece.SentencePieceProcessor, "encode", None)
    pipeline = tad.Pipeline(corpus, labels=tad.Subwords(path.read_bytes()))
    assert labels_by_id(pipeline) == expected
    assert [subwords.decode([*expected[f"u{i}"], 0, 0]) for i in range(len(TEXTS))] == TEXTS
    assert len(subwords) == len(subwords.pieces) == library.get_piece_size() + 1
    if pipeline.decoder == "native":
        assert b"PyFunc" not in pipeline.epoch(0)._as_serialized_graph().numpy()


@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
def test_a_model_trained_on_a_corpus_gives_its_texts_back_exactly(tmp_path, monkeypatch, model_type):
    texts = [*TEXTS, "", " two  spaces ", "a\ttab", "ﬁne \uff12 Q", "<unk> <s>"]
    corpus = corpus_of(tmp_path, texts)
    subwords = tad.Subwords.from_corpus(corpus, 50, model_type=model_type)
    assert [subwords.decode(subwords.encode(text)) for text in texts] == texts
    assert sum(len(subwords.encode(text)) for text in TEXTS) < 0.6 * len("".join(TEXTS))
    subwords.save(tmp_path / "saved.model")
    assert json.dumps(tad.Subwords(tmp_path / "saved.model").get_config()) == json.dumps(subwords.get_config())
    elsewhere = corpus_of(tmp_path / "elsewhere", texts[::-1])
    assert tad.Subwords.from_corpus(elsewhere, 50, model_type=model_type).model == subwords.model
    with pytest.raises(ValueError, match=r"size must be at least \d+ .* but is 5"):
        tad.Subwords.from_corpus(corpus, 5, model_type=model_type)
    monkeypatch.setattr(sentencepiece.SentencePieceTrainer, "train", None)
    assert tad.Subwords.from_corpus(corpus, 50, model_type=model_type).model == subwords.model


def test_segmentations_are_drawn_as_often_as_the_library_draws_them(tmp_path):
    path, text, count = model_file(tmp_path, "unigram"), "mother there", 3000
    pipeline = tad.Pipeline(corpus_of(tmp_path, [text] * count), labels=tad.Subwords(path, nbest=4, alpha=0.2))
    ours = Counter(labels_by_id(pipeline).values())
    library = sentencepiece.SentencePieceProcessor(str(path))
    sentencepiece.set_random_generator_seed(0)
    drawn = (library.encode(text, enable_sampling=True, nbest_size=4, alpha=0.2) for _ in range(10 * count))
    theirs = Counter(tuple(piece + 1 for piece in ids) for ids in drawn)
    assert ours.keys() == theirs.keys()
    assert max(theirs.values()) > 2 * min(theirs.values())
    assert all(abs(ours[ids] / count - theirs[ids] / (10 * count)) < 0.035 for ids in theirs)


@pytest.mark.thorough
@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
def test_the_draw_depends_on_the_utterance_and_the_epoch_and_never_changes_the_text(tmp_path, model_type):
    texts = [*TEXTS, "", "t"]
    corpus, subwords = corpus_of(tmp_path, texts), tad.Subwords(model_file(tmp_path, model_type), nbest=5)
    pipeline = tad.Pipeline(corpus, labels=subwords)
    first, second = labels_by_id(pipeline), labels_by_id(pipeline, 1)
    assert sum(first[name] != second[name] for name in first) > len(texts) / 3
    assert any(list(first[f"u{i}"]) == subwords.encode(text) for i, text in enumerate(TEXTS))
    for drawn in (first, second):
        assert [subwords.decode(drawn[f"u{i}"]) for i in range(len(texts))] == texts
    other = tad.Pipeline(corpus, labels=subwords, batch_size=7, threads=1, num_buckets=1, fixed_shapes=True)
    assert labels_by_id(other, 1) == second
    assert len({batch["labels"].shape for batch in batches(other)}) == 1


@pytest.mark.parametrize("character", ["Z", "\x01", "▁", "\ud800", "😀"])
def test_an_unknown_character_is_reported(tmp_path, character):
    subwords = tad.Subwords(model_file(tmp_path, "unigram"))
    with pytest.raises(ValueError, match="has the character") as raised:
        subwords.encode(f"the {character}other")
    assert repr(character) in str(raised.value)


def test_a_pipeline_names_the_utterance_with_an_unknown_character_also_from_the_cache(tmp_path):
    corpus, subwords = corpus_of(tmp_path, ["the", "the Zoo", "at"]), tad.Subwords(model_file(tmp_path, "bpe"))
    for _ in range(2):
        with pytest.raises(tad.CorpusError, match="utterance \"u1\" has the character 'Z'"):
            tad.Pipeline(corpus, labels=subwords)
    bytewise = tad.Subwords(model_file(tmp_path, "bpe", byte_fallback=True, vocab_size=290))
    assert bytewise.decode(bytewise.encode("the Zoo")) == "the Zoo"


def test_ctc_decoding_joins_repeats_unless_a_blank_parts_them(tmp_path):
    subwords = tad.Subwords(model_file(tmp_path, "bpe"))
    (the,) = subwords.encode("the")
    assert subwords.decode_ctc(np.eye(len(subwords))[[0, the, the, 0, the]]) == "the the"
    assert subwords.decode_ctc(np.eye(len(subwords))[[0, 0]]) == ""


@pytest.mark.parametrize("content", [None, b"", b"<unk>\t0\n\xe2\x96\x81the\t-3.1\n", b"#version: 0.2\nt h\n"])
def test_what_is_no_model_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "m.vocab").write_bytes(content)
    with pytest.raises(ValueError, match=r"\.model file.*m\.vocab"):
        tad.Subwords(tmp_path / "m.vocab")
