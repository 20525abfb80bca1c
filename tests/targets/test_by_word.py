"""Word by word, a tokenizer gives the ids that it gives for the whole text."""

import json

import numpy as np
import pytest
from builders import missing
from hypothesis import given, settings
from hypothesis import strategies as st

import tfaudio_data as tad

PARTS = [
    *" \t\n\x1c\xa0\u3000\u200b\u0301\u2581\ufffd!.'言7¨Σ|abAß",
    " ",
    " ",
    "  ",
    "'s",
    "the",
    "ab",
    "<|en|>",
    "<unk>",
]
TEXTS = st.lists(st.lists(st.sampled_from(PARTS) | st.text(max_size=2), max_size=12).map("".join), min_size=10)
SPACED = ["the ab 's a!", "ab  the 77 a .", "b a the A"] * 9


def check(tokenizer, goes_by_word=True):
    tokens = tad.Tokens(tokenizer).in_bulk()
    assert bool(tokens._by_word) == goes_by_word

    @settings(max_examples=30)
    @given(TEXTS)
    def same(texts):
        texts = [*texts, *SPACED[:3], "a <unk> b", " a b ", " ", ""]
        expected = [tokenizer.encode(text, add_special_tokens=False) for text in texts]
        labels, lengths = tokens.encode_all(texts)
        found = [row.tolist() for row in np.split(labels, np.cumsum(lengths)[:-1])]
        assert found == [getattr(ids, "ids", ids) for ids in expected]

    same()


@pytest.mark.parametrize("kind", ["wordpiece", "pieces", "unsplit", "across words", "stripping"])
def test_tokenizers_of_each_kind(kind):
    try:
        from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers, trainers
    except ImportError:
        missing("tokenizers")
    is_bert = kind == "wordpiece"
    tokenizer = Tokenizer(models.WordPiece(unk_token="?") if is_bert else models.BPE(unk_token="?", fuse_unk=True))
    tokenizer.normalizer = {
        "wordpiece": normalizers.BertNormalizer(),
        "pieces": normalizers.Sequence([normalizers.Nmt(), normalizers.NFKC()]),
        "stripping": normalizers.Strip(),
    }.get(kind)
    spaces = pre_tokenizers.Metaspace(split=kind != "across words")
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer() if is_bert else spaces
    trainer = trainers.WordPieceTrainer if is_bert else trainers.BpeTrainer
    tokenizer.train_from_iterator(SPACED, trainer(special_tokens=["?"], show_progress=False))
    if kind == "unsplit":
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(split=False, prepend_scheme="first")
    tokenizer.add_special_tokens([AddedToken("<unk>", rstrip=True, normalized=False)])
    check(tokenizer, goes_by_word=kind not in ("across words", "stripping"))


@pytest.mark.slow
def test_the_tokenizers_of_speech_models(tmp_path):
    try:
        import transformers

        whisper = transformers.AutoTokenizer.from_pretrained("openai/whisper-tiny")
    except (ImportError, OSError):
        missing("transformers and openai/whisper-tiny")
    check(whisper)
    model = json.loads(whisper.backend_tokenizer.to_str())["model"]
    check(transformers.Qwen2Tokenizer(vocab=model["vocab"], merges=list(map(tuple, model["merges"]))))

    (vocabulary := tmp_path / "vocab.json").write_text(json.dumps({c: i for i, c in enumerate(["<unk>", *"|ABS'a"])}))
    wav2vec2 = transformers.Wav2Vec2CTCTokenizer(vocabulary)
    tokens = tad.Tokens(wav2vec2)
    config = tokens.get_config()
    check(wav2vec2)
    assert tokens.can_be_cached
    assert tad.Tokens(transformers.Wav2Vec2CTCTokenizer(vocabulary)).get_config() == config
    wav2vec2.do_lower_case = True
    assert tokens.get_config() != config
    check(wav2vec2)
