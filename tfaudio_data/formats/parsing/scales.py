"""Samples in integers of 32 bits or more, which do not tell how many of the bits they use.

That is decided once for a file, and the files of a corpus have to agree.
If all samples fit into 16 bits, they have that scale, and if some need over 24, that of 32. In between they may be
loud 24-bit or quiet 32-bit audio, and the user has to say.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import numpy as np

from ...audio.codecs import Codec
from ...errors import CorpusError
from ...index.index import Index
from .source import Source

T = TypeVar("T")


class _TooWide(Exception):
    pass


class Scale:
    def __init__(self, bits: int) -> None:
        self.bits, self.peak, self.shift = bits, 0, 8 * (bits == 24)
        self.dtype = np.dtype("<i2" if bits == 16 else "<i4")  # whose full range the samples are given in

    def check(self, samples: np.ndarray) -> None:
        self.peak = max(self.peak, int(samples.max(initial=0)), -int(samples.min(initial=0)))
        if self.peak > 2 ** (self.bits - 1):
            raise _TooWide

    def converted(self, samples: np.ndarray) -> np.ndarray:
        self.check(samples)
        return np.minimum(samples, 2 ** (self.bits - 1) - 1).astype(self.dtype) << self.shift


def with_scale(source: Source, read: Callable[[Scale], T]) -> T:
    """Calls `read` until the scale that it is given fits all that it shows to it."""
    stated = source.options.sample_bits
    for scale in map(Scale, [stated] if stated else [16, 32]):
        with suppress(_TooWide):
            result = read(scale)
            if stated or scale.bits == 16 or scale.peak > 2**23:
                return result
            raise CorpusError(
                f"{source.path}: its samples are integers up to {scale.peak}, which may be loud 24-bit or quiet 32-bit "
                "audio. Pass sample_bits=24 or 32 to open_corpus, or --sample-bits."
            )
    advice = "Pass a larger sample_bits." if scale.bits < 32 else "Store them as floats."
    raise CorpusError(f"{source.path}: its samples reach {scale.peak}, which is over {scale.bits} bits. {advice}")


def refuse_two_scales(index: Index) -> None:
    """Beside 32-bit audio, a file that was narrowed to 16 bits may be 32-bit audio that is all but silent."""
    if index.copies and (is_wide := index["codec"] == Codec.PCM_INT32).any():
        narrow = np.flatnonzero(index["codec"] == Codec.PCM_INT16)
        firsts = narrow[np.unique(index.shards(narrow), return_index=True)[1]]
        if narrowed := [index.place(path) for path in index.paths(firsts) if path in index.copies]:
            wide = index.place(index.paths([int(is_wide.argmax())])[0])
            raise CorpusError(
                f"{narrowed[0]}: its samples fit into 16 bits, but those of {wide} need 32. If all have one scale, "
                "pass sample_bits=32 to open_corpus, or --sample-bits. Else open them apart, and add the corpora."
            )
