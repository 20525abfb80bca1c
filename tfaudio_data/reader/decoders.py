"""Which decoder reads the audio."""

import warnings
from functools import partial

import numpy as np

from ..index.index import Index
from ..ops.library import native, warn_of_fallback
from ..ops.load import Load, load_by_rows, load_natively
from ..ops.row_decoders import decode_with_soundfile, tfio_decoder

DECODERS = ("auto", "native", "soundfile", "tfio")


def choose_decoder(decoder: str, cache: str | None) -> str:
    if decoder == "native" and not native():
        raise ValueError('decoder is "native", but the native ops are not built. Reinstall with a C compiler.')
    if decoder == "auto" and not native():
        warn_of_fallback()
        return "soundfile"
    if cache and decoder not in ("auto", "native"):
        warnings.warn(f'cache="decoded" has no effect with decoder="{decoder}".', stacklevel=4)
    return "native" if decoder == "auto" else decoder


def load_with(decoder: str, index: Index, cache_path: bytes) -> Load:
    if decoder == "native":
        return partial(load_natively, cache_path=cache_path)
    by_row = tfio_decoder(np.unique(index["codec"]).tolist()) if decoder == "tfio" else decode_with_soundfile
    return partial(load_by_rows, decode=by_row)
