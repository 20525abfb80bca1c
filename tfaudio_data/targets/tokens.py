"""The ids of a tokenizer from elsewhere, such as a pretrained model's."""

import copy
import inspect
import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import sentencepiece

from .. import arguments
from ..cache.store import digest
from .by_word import ByWord, is_wav2vec2
from .encoder import LabelError, TextEncoder, Unpadded, is_defined_in, joined

MAX_LABEL = 2**31 - 1
_HUGGING_FACE = ("transformers", "tokenizers")
_SIZES = ("__len__", "get_vocab_size", "n_vocab", "vocab_size")


def _accepted(tokenizer: Any, method: str, **options: Any) -> dict[str, Any]:
    """Those of the options that the method names, in the tokenizer's class or in one that this passes them on to."""
    names: set[str] = set()
    for owner in (tokenizer, *type(tokenizer).__mro__):
        with suppress(AttributeError, TypeError, ValueError):
            parameters = inspect.signature(getattr(owner, method)).parameters.values()
            names |= {parameter.name for parameter in parameters}
            if all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters):
                break
    return {name: value for name, value in options.items() if name in names}


class Tokens(TextEncoder):
    """A tokenizer's own ids, without the special tokens that it would add. `DecoderLabels` adds a decoder's.

    Args:
        tokenizer: Hugging Face's, or any object with `encode(text)` and `decode(ids)`.
        pad: Fills a row after its labels. It may be negative, as the -100 that Hugging Face's losses ignore.
    """

    type_name = "Tokens"
    always_cached = True
    _by_word: ByWord | None = None

    def __init__(self, tokenizer: Any, field: str = "text", pad: int = 0) -> None:
        if not all(callable(getattr(tokenizer, name, None)) for name in ("encode", "decode")):
            hint = " Pass the processor's `tokenizer`." if hasattr(tokenizer, "tokenizer") else ""
            raise ValueError(f"tokenizer must have the methods encode and decode, but is {tokenizer!r:.80}.{hint}")
        self.tokenizer, self.field = tokenizer, field
        self.pad = arguments.integer("pad", pad, -MAX_LABEL, MAX_LABEL)
        if is_defined_in(["tokenizers"], type(tokenizer)) and (tokenizer.padding or tokenizer.truncation):
            self.tokenizer = type(tokenizer).from_str(tokenizer.to_str())
            self.tokenizer.no_padding()
            self.tokenizer.no_truncation()

    @property
    def size(self) -> int | None:
        """The number of ids, if the tokenizer tells it."""
        size = next((getattr(self.tokenizer, name) for name in _SIZES if hasattr(self.tokenizer, name)), None)
        return size() if callable(size) else size

    def __len__(self) -> int:
        if (size := self.size) is None:
            raise TypeError(f"{type(self.tokenizer).__name__} does not tell its number of ids. Give it a __len__.")
        return size

    @property
    def limit(self) -> int:
        """A vocabulary may have gaps, and so ids past its size."""
        return MAX_LABEL

    @property
    def _is_hugging_face(self) -> bool:
        own = self.tokenizer
        return is_defined_in(_HUGGING_FACE, type(own)) and "encode" not in getattr(own, "__dict__", ())

    @property
    def _backend(self) -> Any:
        return getattr(self.tokenizer, "backend_tokenizer", self.tokenizer)

    def _content(self) -> str | None:
        """A digest of all that decides the ids, if the tokenizer can be serialised."""
        backend = self._backend
        if type(backend) is sentencepiece.SentencePieceProcessor:
            settings = {name: value for name, value in vars(backend).items() if isinstance(value, int | float)}
            return digest([backend.serialized_model_proto().hex(), settings])
        if self._is_hugging_face and is_wav2vec2(backend):
            names = (
                "do_lower_case",
                "word_delimiter_token",
                "unk_token",
                "split_special_tokens",
                "added_tokens_decoder",
            )
            return digest([backend.get_vocab(), *(repr(getattr(backend, name)) for name in names)])
        if not (self._is_hugging_face and hasattr(backend, "to_str")):
            return None
        parts = json.loads(backend.to_str())
        splits = getattr(self.tokenizer, "split_special_tokens", backend.encode_special_tokens)
        return digest([splits, *(parts[name] for name in ("added_tokens", "normalizer", "pre_tokenizer", "model"))])

    @property
    def can_be_cached(self) -> bool:
        return super().can_be_cached and self._content() is not None

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"tokenizer": self._content(), "size": self.size, "pad": self.pad}

    def _ids(self, texts: list[str]) -> list[Sequence[int]]:
        own = self.tokenizer
        if self._is_hugging_face and hasattr(own, "encode_batch"):
            return [each.ids for each in own.encode_batch(texts, add_special_tokens=False)]
        if self._is_hugging_face and texts:
            return own(texts, add_special_tokens=False, return_attention_mask=False, verbose=False)["input_ids"]
        options = _accepted(own, "encode", add_special_tokens=False, add_bos=False, add_eos=False)
        if type(own) is sentencepiece.SentencePieceProcessor:
            return own.encode(texts, **options)
        return [getattr(ids, "ids", ids) for ids in (own.encode(text, **options) for text in texts)]

    def in_bulk(self) -> "Tokens":
        if type(self) is not Tokens or not self._is_hugging_face:
            return self
        remembering = copy.copy(self)
        remembering._by_word = ByWord.of(self.tokenizer, self._ids)
        return remembering

    def encode_all(self, values: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        texts = list(map(str, values))
        try:
            "".join(texts).encode()
            return self._by_word(texts) if self._by_word else joined(self._ids(texts))
        except (KeyError, ValueError) as error:
            raise LabelError(f"has a {self.field} that the tokenizer cannot encode ({error!r:.200})") from error

    def encode(self, text: str) -> list[int]:
        return Unpadded(super().encode(text))

    def decode(self, labels: Any) -> str:
        """Leaves out special tokens, negative labels, and the padding at the end."""
        ids = [label for label in np.asarray(labels).tolist() if label >= 0]
        while ids and ids[-1] == self.pad and not isinstance(labels, Unpadded):
            ids.pop()
        options = _accepted(self.tokenizer, "decode", skip_special_tokens=True)
        return self.tokenizer.decode(ids, **options, **self._ungrouped)

    @cached_property
    def _ungrouped(self) -> dict[str, bool]:
        """Hugging Face's tokenizers for CTC would take labels for frames, and make one letter of two equal ones."""
        return _accepted(self.tokenizer, "_decode", group_tokens=False)

    @property
    def blank(self) -> int:
        """Those tokenizers' models have the padding token for their blank."""
        return (self.tokenizer.pad_token_id or 0) if self._ungrouped else 0
