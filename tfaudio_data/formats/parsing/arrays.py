"""Arrays in corpora: stored features and targets. Pickled ones are never loaded.

Features that are not plain float32 have a recipe, a dict with `kind`, and `first` if frames are to be skipped:

    npy, lilcom      the byte range is such a file; with `inflated_size` and `crc`, a zip member
    lilcom_chunks    lilcom files of 500 frames each, end to end; `chunks` has the offset of the first, then the sizes
    kaldi            the byte range is a matrix of Kaldi, whose columns count from `first_bin`
    hdf5             the dataset `key`: an array, a lilcom file, or a list of these with `chunk_frames` each
"""

import io
import math
from contextlib import suppress
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np

from ... import storage
from ...audio.limits import MAX_VALUES, AudioError
from ...audio.stored import read_stored
from .kaldi_matrices import load_matrix
from .limits import AST_LOCK
from .source import Features

NPY_HEADER_BYTES = 1 << 12  # at most
LILCOM_CHUNK_FRAMES = 500
MAX_FLOATS_IN_FIELD = 4096  # larger arrays of floats are no labels, and would swell the index


class Npy(NamedTuple):
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype
    header_size: int


def npy_header(head: bytes | memoryview) -> Npy:
    """Raises a ValueError whose message continues "the utterance ..."."""
    file = io.BytesIO(head[:NPY_HEADER_BYTES])
    try:
        version = np.lib.format.read_magic(file)
        read = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
        with AST_LOCK:
            shape, is_fortran, dtype = read(file)
    except (ValueError, SyntaxError, TypeError, TokenError, RecursionError, MemoryError):
        raise ValueError("has an array that is not a .npy file, or is damaged") from None
    if dtype.hasobject:
        raise ValueError("has a pickled array, and pickles are never loaded")
    if dtype.kind not in "biuf" or min(shape, default=0) < 0 or math.prod(shape) > MAX_VALUES:
        raise ValueError(f"has an array of {dtype} in the shape {shape}, which is not numbers within the limit")
    return Npy(shape, is_fortran, dtype, file.tell())


def load_npy(data: bytes | memoryview) -> np.ndarray:
    shape, is_fortran, dtype, header_size = npy_header(data)
    if len(data) - header_size < math.prod(shape) * dtype.itemsize:
        raise ValueError("has an array that is cut short")
    return np.frombuffer(data, dtype, math.prod(shape), header_size).reshape(shape, order="F" if is_fortran else "C")


def load_lilcom(data: bytes | memoryview) -> np.ndarray:
    try:
        import lilcom
    except ImportError:
        raise ValueError("has an array in lilcom's format, which needs the extra [lilcom]") from None
    try:
        shape = lilcom.get_shape(bytes(data))
        if math.prod(shape) <= min(MAX_VALUES, 8 * len(data)):  # a value takes a bit at least
            return lilcom.decompress(bytes(data))
    except (ValueError, TypeError, RuntimeError):
        pass
    raise ValueError("has a lilcom array that is damaged")


def npy_features(path: str, offset: int, size: int, head: bytes | memoryview, frame_shift: Any = None) -> Features:
    """Those in a .npy file that lies in a byte range and starts with `head`."""
    shape, is_fortran, dtype, header_size = npy_header(head)
    if len(shape) != 2 or not all(shape):
        raise ValueError(f"has features in the shape {shape}, not [frames, bins]")
    features = Features(path, shape[0], shape[1], parse_frame_shift(frame_shift), offset, size)
    if dtype != "<f4" or is_fortran or size != header_size + 4 * math.prod(shape):
        return features._replace(recipe={"kind": "npy"})
    return features._replace(offset=offset + header_size, size=size - header_size)


def parse_frame_shift(value: Any) -> float:
    """Where none is stored, it is the usual 10 ms."""
    with suppress(TypeError, ValueError):
        if 0 < float(value) < 1e3:
            return float(value)
    return 0.01


def _from_hdf5(path: str, recipe: dict[str, Any], first: int, stop: int) -> np.ndarray:
    import h5py

    with storage.opened(path) as raw, h5py.File(raw, "r") as file:
        dataset = file[recipe["key"]]
        if dataset.dtype.kind == "V":
            return load_lilcom(dataset[()].tobytes())[first:stop]
        if dataset.dtype.kind != "O":
            return dataset[first:stop]
        size = int(file["__LHOTSE_INTERNAL_CHUNK_SIZE__"][()])
        chunks = dataset[first // size : -(-stop // size)]
        return np.concatenate([load_lilcom(chunk.tobytes()) for chunk in chunks])[first % size :][: stop - first]


def _follow_recipe(features: Features, recipe: dict[str, Any]) -> np.ndarray:
    kind, first = recipe["kind"], recipe.get("first", 0)
    stop = first + features.num_frames
    if kind == "hdf5":
        return _from_hdf5(features.path, recipe, first, stop)
    if kind == "lilcom_chunks":
        size, borders = LILCOM_CHUNK_FRAMES, np.cumsum(recipe["chunks"]).tolist()
        chunks = [
            load_lilcom(read_stored(features.path, borders[i], borders[i + 1] - borders[i]))
            for i in range(first // size, min(-(-stop // size), len(borders) - 1))
        ]
        return np.concatenate(chunks)[first % size :][: stop - first]
    if kind == "kaldi":
        matrix = load_matrix(read_stored(features.path, features.offset, features.size))
        return matrix[first:stop, recipe["first_bin"] :][:, : features.num_bins]
    if kind not in ("npy", "lilcom"):
        raise ValueError(f"has features stored as {kind}, which is not read")
    zipped = (recipe.get("inflated_size", 0), recipe.get("crc", -1))
    data = read_stored(features.path, features.offset, features.size, *zipped)
    return (load_npy if kind == "npy" else load_lilcom)(data)[first:stop]


def load_features(features: Features) -> np.ndarray:
    """float32 [frames, bins]. Raises AudioError."""
    shape = (features.num_frames, features.num_bins)
    try:
        if features.recipe:
            array = _follow_recipe(features, features.recipe)
        else:
            data = read_stored(features.path, features.offset, features.size, pieces=features.pieces)
            array = np.frombuffer(data, "<f4").reshape(shape)
    except AudioError as error:
        raise AudioError(f"has features whose file {error}") from None
    except (OSError, KeyError, ValueError) as error:
        told = str(error)
        raise AudioError(told if told.startswith("has ") else f"has features that cannot be read: {told}") from None
    if array.shape == (shape[0] - 1, shape[1]) and len(array) and "first" in (features.recipe or ()):
        array = np.concatenate([array, array[-1:]])  # as Lhotse does where a span's ends round apart
    if array.shape != shape:
        raise AudioError(f"has features in the shape {array.shape}, but its corpus says {shape}")
    with np.errstate(over="ignore"):
        array = array.astype(np.float32, order="C")
    if not np.isfinite(array).all():
        raise AudioError("has features that are NaN or infinite")
    return array
