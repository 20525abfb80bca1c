import json

import numpy as np
import pytest
import sentencepiece
from builders import batches, missing, write_spans

import tfaudio_data as tad

TEXTS = ["a b", "", "b b a", "a"]


class Words:
    """A tokenizer with nothing but the two methods. Its first word has the id 0."""

    def __init__(self, *words):
        self.words = words

    def encode(self, text, add_special_tokens=True):
        return [*map(self.words.index, text.split()), *[99] * add_special_tokens]

    def decode(self, ids):
        return " ".join(self.words[each] for each in ids)


@pytest.fixture
def corpus(tmp_path):
    return tad.open_corpus(write_spans(tmp_path, [400] * len(TEXTS), text=TEXTS))


def labels_of(corpus, tokens):
    (batch,) = batches(tad.Pipeline(corpus, labels=tokens, shuffle=False))
    return batch["labels"][np.argsort(batch["index"])].tolist()


def test_any_object_s_ids_come_without_special_tokens_and_follow_its_state(corpus):
    tokenizer = Words("a", "b")
    tokens = tad.Tokens(tokenizer, pad=-1)
    assert labels_of(corpus, tokens) == [[0, 1, -1], [-1, -1, -1], [1, 1, 0], [0, -1, -1]]
    assert [*map(tokens.decode, labels_of(corpus, tokens))] == TEXTS
    tokenizer.words = ("b", "a")
    assert labels_of(corpus, tokens)[0] == [1, 0, -1]


def test_a_text_survives_encoding_where_the_padding_is_an_id_too():
    tokens = tad.Tokens(Words("a", "b"))
    assert tokens.decode(tokens.encode("a b a")) == "a b a"
    assert tokens.decode(np.array([0, 1, 0, 0])) == "a b"


def test_a_text_that_the_tokenizer_refuses_is_named(corpus):
    with pytest.raises(tad.CorpusError, match=r'"u0" has a text that the tokenizer cannot encode'):
        tad.Pipeline(corpus, labels=tad.Tokens(Words("a")))
    with pytest.raises(ValueError, match="must have the methods encode and decode"):
        tad.Tokens(["whisper"])


def test_sentencepiece_s_ids_are_its_own(corpus):
    processor = sentencepiece.SentencePieceProcessor(model_proto=tad.Subwords.from_corpus(corpus).model)
    tokens = tad.Tokens(processor, pad=-1)
    assert [[each for each in row if each >= 0] for row in labels_of(corpus, tokens)] == processor.encode(TEXTS)
    assert len(tokens) == processor.get_piece_size()


def test_hugging_face_s_ids_are_whole_and_cached_by_the_tokenizer_s_content(corpus, monkeypatch):
    try:
        import tokenizers
    except ImportError:
        missing("tokenizers")

    def made(*words):
        tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: i for i, word in enumerate(words)}))
        tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
        tokenizer.post_processor = tokenizers.processors.TemplateProcessing("$A end", special_tokens=[("end", 3)])
        tokenizer.enable_truncation(2)
        tokenizer.enable_padding(length=5)
        return tad.Tokens(tokenizer)

    expected = [[1, 2, 0], [0, 0, 0], [2, 2, 1], [1, 0, 0]]
    assert labels_of(corpus, made("-", "a", "b")) == expected
    assert labels_of(corpus, made("-", "b", "a"))[0] == [2, 1, 0]
    monkeypatch.setattr(tad.Tokens, "_ids", None)
    assert labels_of(corpus, made("-", "a", "b")) == expected


@pytest.mark.slow
@pytest.mark.parametrize("vocabulary", [["<pad>", "<unk>", *"|OLK"], [*"OLK|", "<unk>", "<pad>"]])
def test_a_tokenizer_for_ctc_keeps_double_letters_and_has_its_own_blank(tmp_path, vocabulary):
    try:
        import transformers
    except ImportError:
        missing("transformers")
    (path := tmp_path / "vocab.json").write_text(json.dumps({name: i for i, name in enumerate(vocabulary)}))
    tokens = tad.Tokens(transformers.Wav2Vec2CTCTokenizer(path))
    assert tokens.decode(tokens.encode("LOOK OO")) == "LOOK OO"
    frames = [vocabulary.index(name) for name in [*"OO|LLO", "<pad>", *"OK||O"]]
    assert tokens.decode_ctc(np.eye(6)[frames]) == tokens.tokenizer.decode(frames) == "O LOOK O"
