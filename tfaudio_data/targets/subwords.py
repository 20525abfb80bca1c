"""Subword labels, with SentencePiece's unigram and BPE models."""

import hashlib
import io
import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import sentencepiece
from google.protobuf import descriptor_pb2, message_factory, text_format

from .. import arguments
from ..corpus.corpus import Corpus
from ..index.derived import derived
from .encoder import Encoded, LabelError, TextEncoder, joined
from .values import characters_in, values_of

MAX_NBEST = 64
MAX_MODEL_BYTES = 1 << 28
MAX_TRAINING_TEXTS = 1_000_000
SPACE = "\u2581"  # as SentencePiece writes it
UNIGRAM, BPE = 1, 2
# The fields of a model file that are needed here; the others pass through. SentencePiece's own class for it needs a
# newer protobuf than TensorFlow 2.16 allows.
_SCHEMA = """
name: "subwords.proto"
message_type { name: "Piece" field { name: "score" number: 2 type: TYPE_FLOAT } }
message_type { name: "Trainer" field { name: "model_type" number: 3 type: TYPE_INT32 default_value: "1" } }
message_type {
  name: "Model"
  field { name: "pieces" number: 1 label: LABEL_REPEATED type_name: "Piece" }
  field { name: "trainer_spec" number: 2 type_name: "Trainer" }
}
"""
_Model = message_factory.GetMessages([text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto())])["Model"]


def _train(texts: list[str], characters: Sequence[str], size: int, model_type: str) -> bytes:
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts),
            model_writer=model,
            model_type=model_type,
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            required_chars="".join(characters),
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            max_sentence_length=1 << 24,
            bos_id=-1,
            eos_id=-1,
            num_threads=4,  # the model depends on it, so it is the same on any machine
            minloglevel=2,
        )
    except RuntimeError as error:
        if needed := re.search(r"smaller than required_chars. \d+ vs (\d+)", str(error)):
            raise ValueError(f"size must be at least {needed[1]} for the corpus's characters, but is {size}.") from None
        raise ValueError(f"No subwords can be trained on these texts: {error}") from None
    return model.getvalue()


def _fewest_pieces_first(model: bytes) -> bytes:
    """A BPE model knows one segmentation. This unigram model of its pieces ranks the others: all are equally likely."""
    ranking = _Model.FromString(model)
    ranking.trainer_spec.model_type = UNIGRAM
    for piece in ranking.pieces:
        piece.score = -math.log(len(ranking.pieces))
    return ranking.SerializeToString()


class Subwords(TextEncoder):
    """One label per subword: its SentencePiece id plus 1. Label 0 is the padding, and the blank of CTC.

    Args:
        model: A SentencePiece `.model` file, or its bytes.
        nbest: Above 1, a pipeline draws one of so many best segmentations, for each utterance and pass.
        alpha: A segmentation of probability p is drawn in proportion to `p ** alpha`.

    Attributes:
        model: The bytes of the model file.
    """

    type_name = "Subwords"
    always_cached = True

    def __init__(
        self, model: str | os.PathLike[str] | bytes, *, field: str = "text", nbest: int = 1, alpha: float = 0.1
    ) -> None:
        self.field, self.alpha = field, arguments.number("alpha", alpha, 0, 100)
        self.nbest = arguments.integer("nbest", nbest, 1, MAX_NBEST)
        if not isinstance(model, str | os.PathLike | bytes):
            raise ValueError(f"model must be a SentencePiece .model file or its bytes, but is {model!r}.")
        name = "the bytes given" if isinstance(model, bytes) else repr(os.fspath(model))
        try:
            if not isinstance(model, bytes):
                with Path(model).expanduser().open("rb") as file:
                    model = file.read(MAX_MODEL_BYTES)
            self._processor = sentencepiece.SentencePieceProcessor()
            self._processor.LoadFromSerializedProto(model)
        except OSError as error:
            raise ValueError(
                f"model must be a SentencePiece .model file, but {name} cannot be read: {error.strerror}."
            ) from None
        except RuntimeError:
            raise ValueError(
                f"model must be a SentencePiece .model file, which {name} is not. A .vocab file or a list of merges "
                "is not enough; Subwords.from_corpus trains a model."
            ) from None
        self.model = model
        self._ranker = self._processor
        model_type = _Model.FromString(model).trainer_spec.model_type
        if nbest > 1 and model_type == BPE:
            self._ranker = sentencepiece.SentencePieceProcessor(model_proto=_fewest_pieces_first(model))
        elif nbest > 1 and model_type != UNIGRAM:
            raise ValueError(f"nbest must be 1 for a model of words or characters, but is {nbest}.")
        self._scores = np.array([self._ranker.get_score(piece) for piece in range(len(self) - 1)])
        self._kept: set[str] = set()

    @classmethod
    def from_corpus(
        cls,
        corpus: Corpus,
        size: int = 1000,
        *,
        model_type: str = "unigram",
        field: str = "text",
        nbest: int = 1,
        alpha: float = 0.1,
    ) -> "Subwords":
        """Trains `size` pieces, or as many as the texts allow. The model is cached, and does not normalise text.

        Args:
            model_type: "unigram" or "bpe".
        """
        size = arguments.integer("size", size, 1, 1 << 20)
        arguments.choice("model_type", model_type, ("unigram", "bpe"))
        index = corpus._index

        def train() -> dict[str, np.ndarray]:
            # What SentencePiece cannot take is left out here, and reported with its utterance by a pipeline.
            characters = [c for c in characters_in(corpus, field) if c.isprintable() and c not in f" {SPACE}"]
            values = values_of(index, field, np.arange(0, len(index), math.ceil(len(index) / MAX_TRAINING_TEXTS)))
            texts = sorted(str(value).encode(errors="ignore").decode() for value in values if value is not None)
            return {"model": np.frombuffer(_train(texts, characters, size, model_type), np.uint8)}

        model = derived(index, ["subword model", field, size, model_type], train)["model"]
        return cls(model.tobytes(), field=field, nbest=nbest, alpha=alpha)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model file, which SentencePiece's own tools read too."""
        Path(path).expanduser().write_bytes(self.model)

    def get_config(self) -> dict[str, Any]:
        sampling = {"nbest": self.nbest, "alpha": self.alpha if self.nbest > 1 else None}
        return super().get_config() | {"model_sha256": hashlib.sha256(self.model).hexdigest(), **sampling}

    def __len__(self) -> int:
        """The outputs that a model needs: the pieces and the blank."""
        return self._processor.get_piece_size() + 1

    @property
    def pieces(self) -> list[str]:
        """The piece of each label; "" for 0."""
        return ["", *self._processor.id_to_piece(list(range(len(self) - 1)))]

    def _check_kept(self, texts: Sequence[str]) -> None:
        """Normalisation deletes some characters without a trace, and a literal SPACE would come back as a space."""
        normalize = self._processor.normalize
        for character in sorted(set().union(*texts) - self._kept):
            is_surrogate = "\ud800" <= character <= "\udfff"
            if character == SPACE or is_surrogate or normalize(f"0{character}0") == normalize("00"):
                raise LabelError(f"has the character {character!r}, which the subword model would lose")
            self._kept.add(character)

    def _best(self, texts: list[str]) -> list[list[int]]:
        self._check_kept(texts)
        best, unknown = self._processor.encode(texts), self._processor.unk_id()
        for text, ids in zip(texts, best, strict=True):
            if unknown in ids:
                character = self._processor.encode(text, out_type=str)[ids.index(unknown)].lstrip(SPACE)[:1] or " "
                raise LabelError(f"has the character {character!r}, which is not in the subword model")
        return best

    def encode_all(self, values: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        """The best segmentations of all values end to end, and how many labels each has."""
        return _joined(self._best(list(map(str, values))))

    def alternatives(self, values: Sequence[Any]) -> Encoded:
        if self.nbest == 1:
            return super().alternatives(values)
        if self.overrides("encode", "encode_all"):
            raise ValueError(
                f"{type(self).__name__} has an encoding of its own, which gives one segmentation, but nbest is "
                f"{self.nbest}. Pass nbest=1, or change the texts with corpus.with_fields(text=...)."
            )
        texts, unknown = list(map(str, values)), self._processor.unk_id()
        segmentations: list[list[int]] = []
        found = np.zeros((len(texts), self.nbest), bool)
        for row, (text, best) in enumerate(zip(texts, self._best(texts), strict=True)):
            others = self._ranker.nbest_encode(text, nbest_size=self.nbest)
            ranked = [best, *(ids for ids in others if ids != best and unknown not in ids)][: self.nbest]
            found[row, : len(ranked)] = True
            segmentations += ranked + [[]] * (self.nbest - len(ranked))
        labels, lengths = _joined(segmentations)
        scores = np.bincount(np.repeat(np.arange(found.size), lengths), self._scores[labels - 1], found.size)
        logits = np.where(found, self.alpha * scores.reshape(found.shape), -np.inf)
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        return Encoded(labels, lengths.reshape(found.shape), weights / weights.sum(axis=1, keepdims=True))

    def decode(self, labels: Any) -> str:
        """Leaves out padding."""
        return self._processor.decode([label - 1 for label in np.asarray(labels).tolist() if label > 0])


def _joined(segmentations: Sequence[Sequence[int]]) -> tuple[np.ndarray, np.ndarray]:
    ids, lengths = joined(segmentations)
    return ids + 1, lengths
