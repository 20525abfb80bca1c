"""Encoding word by word. Words recur, and looking one up is several times as fast as a Hugging Face tokenizer.

That gives the tokenizer's ids only where none depends on what lies past the end of a word. So it is kept to
tokenizers whose every step is known to stop there. A word has the spaces before it.
"""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

MAX_WORDS = 1 << 18
_WORD_END = re.compile(r"(?<=[^\s\u2581])(?= )")
_LOCAL_NORMALIZERS = {"BertNormalizer", "Lowercase", "NFC", "NFD", "NFKC", "NFKD", "Nmt", "Precompiled", "StripAccents"}
_DROPPING_SPACES = {"BertPreTokenizer", "Whitespace", "WhitespaceSplit"}
_LOCAL_PATTERNS = [  # of Qwen and of Llama 3
    rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{number}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"  # noqa: E501
    for number in (r"\p{N}", r"\p{N}{1,3}")
]


def is_wav2vec2(tokenizer: Any) -> bool:
    return type(tokenizer).__name__ == "Wav2Vec2CTCTokenizer"


def _steps(part: dict[str, Any] | None) -> list[dict[str, Any]]:
    if part and part["type"] == "Sequence":
        return [step for each in part.get("normalizers", part.get("pretokenizers", [])) for step in _steps(each)]
    return [part] if part else []


def _merges_within_words(model: dict[str, Any]) -> bool:
    is_plain = model["type"] == "BPE" and not model.get("ignore_merges") and not model["end_of_word_suffix"]
    is_plain = is_plain and not model["continuing_subword_prefix"] and "\u2581" in model["vocab"]
    return is_plain and not any("\u2581" in piece.lstrip("\u2581") for piece in model["vocab"])


def _is_local(parts: dict[str, Any]) -> bool:
    """What follows the first split sees one word at a time. `parts` is a `tokenizers.Tokenizer` as JSON."""
    normalizers = {step["type"] for step in _steps(parts["normalizer"])}
    if not (splitters := _steps(parts["pre_tokenizer"])) or parts["model"].get("dropout"):
        return False
    first = splitters[0]
    if first["type"] in _DROPPING_SPACES or (first["type"] == "Metaspace" and first.get("split", True)):
        return normalizers <= _LOCAL_NORMALIZERS
    if first["type"] == "Metaspace":
        is_alone = len(splitters) == 1 and not normalizers and first["replacement"] == "\u2581"
        return is_alone and _merges_within_words(parts["model"])
    # These look at runs of spaces, which other normalisers could move to the end of a word.
    is_known = first["type"] == "Split" and first["pattern"].get("Regex") in _LOCAL_PATTERNS
    is_known = is_known and first["behavior"] == "Isolated"
    return normalizers <= {"NFC"} and (is_known or (first["type"] == "ByteLevel" and first["use_regex"]))


def _reaching(tokenizer: Any) -> list[str] | None:
    """The added tokens that reach past the end of a word; None if more than these does."""
    if is_wav2vec2(tokenizer):
        added, is_normalized = list(tokenizer.added_tokens_decoder.values()), False
    elif hasattr(backend := getattr(tokenizer, "backend_tokenizer", tokenizer), "pre_tokenizer"):
        if not _is_local(json.loads(backend.to_str())):
            return None
        added, is_normalized = list(backend.get_added_tokens_decoder().values()), backend.normalizer is not None
    else:
        return None
    reaching = [each for each in added if each.lstrip or each.rstrip or each.single_word or " " in each.content]
    return None if is_normalized and any(each.normalized for each in reaching) else [each.content for each in reaching]


def _words(text: str) -> list[str]:
    """The pattern takes several times as long, and is needed only where spaces come in runs or in other kinds."""
    if text.isprintable() and "  " not in text and "\u2581" not in text:
        return text.replace(" ", "\0 ").split("\0")
    return _WORD_END.split(text)


class ByWord:
    """`encode` gives the ids of each of some texts. A text that holds one of `reaching` is given to it whole."""

    def __init__(self, encode: Callable[[list[str]], Sequence[Sequence[int]]], reaching: list[str]) -> None:
        self._encode, self._known = encode, dict[str, bytes]()
        self._is_whole = re.compile("|".join(map(re.escape, reaching))).search if reaching else lambda _: False

    @classmethod
    def of(cls, tokenizer: Any, encode: Callable[[list[str]], Sequence[Sequence[int]]]) -> "ByWord | None":
        reaching = _reaching(tokenizer)
        return None if reaching is None else cls(encode, reaching)

    def __call__(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """The ids end to end, and how many each text has."""
        if len(known := self._known) > MAX_WORDS:
            known.clear()
        rows = [[text] if self._is_whole(text) else _words(text) for text in texts]
        if new := list(set().union(*rows).difference(known)):
            known.update(zip(new, (np.array(ids, np.int32).tobytes() for ids in self._encode(new)), strict=True))
        encoded = [b"".join(map(known.__getitem__, words)) for words in rows]
        return np.frombuffer(b"".join(encoded), np.int32), np.fromiter(map(len, encoded), np.int32, len(texts)) // 4
