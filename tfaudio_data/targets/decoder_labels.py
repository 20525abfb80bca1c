"""What an attention decoder is given, and what it is to say."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from .. import arguments
from ..cache.store import digest
from .encoder import Encoder, Unpadded
from .integers import Integers
from .lookup import EncoderLookup
from .target import Lookup, Rows, Setup, Target
from .tokens import MAX_LABEL


def _prompt(start: Any) -> list[int]:
    labels = list(start) if isinstance(start, Iterable) else [start]
    if not labels:
        raise ValueError("start must be a label, a list of at least one, or the name of a field, but is empty.")
    return [arguments.integer("each label of start", label, 0, MAX_LABEL) for label in labels]


class DecoderLabels(Target):
    """`<name>` is `start[1:] + ids + [end]`, and `<name>_inputs` is `start + ids`, filled with 0.

    Args:
        encoder: Gives the ids.
        start: A label, a list of them, or the name of a field that holds either. By default `len(encoder)`.
        end: By default `len(encoder) + 1`.
        pad: Fills `<name>`.

    Attributes:
        start, end: As given, or their defaults.
    """

    type_name = "DecoderLabels"
    dtype = "int32"
    suffixes = ("", "_inputs")

    def __init__(
        self, encoder: Encoder, start: int | Sequence[int] | str | None = None, end: int | None = None, pad: int = 0
    ) -> None:
        if not isinstance(encoder, Encoder) or not encoder.is_sequence or getattr(encoder, "hop_seconds", None):
            raise ValueError(f"encoder must give a text's labels, as Characters and Tokens do, but is {encoder!r}.")
        self.encoder, self.pad = encoder, arguments.integer("pad", pad, -MAX_LABEL, MAX_LABEL)
        self.start = len(encoder) if start is None else start
        self.end = len(encoder) + 1 if end is None else arguments.integer("end", end, 0, MAX_LABEL)
        self.field = [encoder.field, self.start] if isinstance(self.start, str) else encoder.field
        self._prompt = [] if isinstance(self.start, str) else _prompt(self.start)

    def __len__(self) -> int:
        """The outputs that a model needs, unless a field's prompts hold higher labels."""
        return max(len(self.encoder) - 1, self.end, *self._prompt) + 1

    def get_config(self) -> dict[str, Any]:
        own = {"start": self._prompt or self.start, "end": self.end, "pad": self.pad}
        return super().get_config() | {"encoder": self.encoder.get_config()} | own

    def bind(self, setup: Setup) -> Lookup:
        ids = EncoderLookup(self.encoder, setup)
        if isinstance(self.start, str):
            return _DecoderLookup(self, EncoderLookup(Integers(MAX_LABEL, field=self.start), setup), ids, setup.keep)
        return _DecoderLookup(self, _SamePrompt(self._prompt, setup.keep), ids, setup.keep)

    def decode(self, labels: Any) -> str:
        """The text in a row of either key, or in what a decoder said: without the start, and up to the first end."""
        ids = [label for label in np.asarray(labels).tolist() if label >= 0]
        for prompt in (self._prompt, self._prompt[1:]):
            if ids[: len(prompt)] == prompt:
                ids = ids[len(prompt) :]
                break
        if self.end in ids:
            ids = ids[: ids.index(self.end)]
        else:
            while ids and ids[-1] in (0, self.pad):
                ids.pop()
        limit, first = getattr(self.encoder, "size", None) or self.encoder.limit, self._prompt[:1]
        return self.encoder.decode(Unpadded(label for label in ids if label < limit and label not in first))  # type: ignore[attr-defined]


class _SamePrompt(Lookup):
    def __init__(self, prompt: list[int], keep: np.ndarray) -> None:
        self._prompt, self.longest = np.array(prompt, np.int32), np.broadcast_to(np.int32(len(prompt)), len(keep))

    def lengths(self, index: tf.Tensor, keys: tf.Tensor, samples: tf.Tensor) -> tf.Tensor:
        return tf.ones_like(index) * len(self._prompt)

    def __call__(self, rows: Rows) -> tf.Tensor:
        return tf.gather(self._prompt, tf.minimum(tf.range(rows.width), len(self._prompt) - 1))[None]

    def digest(self) -> str:
        return ""  # the config has it


class _DecoderLookup(Lookup):
    def __init__(self, target: DecoderLabels, prompts: Lookup, ids: EncoderLookup, keep: np.ndarray) -> None:
        self._target, self._prompts, self._ids = target, prompts, ids
        assert prompts.longest is not None and ids.longest is not None
        self.longest = (prompts.longest.astype(np.int32) + ids.longest) * keep
        empty = np.flatnonzero(keep & (prompts.longest == 0)).tolist()
        self.failures = {
            **dict.fromkeys(empty, f'has no label in "{target.start}"'),
            **prompts.failures,
            **ids.failures,
        }

    def lengths(self, index: tf.Tensor, keys: tf.Tensor, samples: tf.Tensor) -> tf.Tensor:
        return self._prompts.lengths(index, keys, samples) + self._ids.lengths(index, keys, samples)

    def __call__(self, rows: Rows) -> dict[str, tf.Tensor]:
        starts = tf.minimum(self._prompts.lengths(rows.index, rows.keys, rows.lengths), rows.lengths)
        places, lengths = tf.range(rows.width), rows.lengths[:, None]
        in_prompt, inside = places < starts[:, None], places < lengths
        ids = self._ids.at(rows, places - starts[:, None], inside & ~in_prompt)
        inputs = tf.where(in_prompt, self._prompts(dataclasses.replace(rows, lengths=starts)), tf.where(inside, ids, 0))
        following = tf.where(places == lengths - 1, self._target.end, tf.roll(inputs, -1, axis=1))
        return {"": tf.where(inside, following, self._target.pad), "_inputs": inputs}

    def digest(self) -> str:
        return digest([self._prompts.digest(), self._ids.digest()])[:12]
