"""RETURNN's HDF: all sequences end to end in `inputs`, their ids in `seqTags`, and their lengths in `seqLengths`.

Further streams are in `targets/data`. The columns of `seqLengths` are `inputs`, then those streams in sorted order.
Nothing says what a stream is, so that is told from its type and shape:

    uint8 [total] or [total, 1]     encoded files
    int16, int32, floats            samples, in up to 8 channels; with more columns, floats are features
    integers [total] with classes   targets: the file is a parallel one, and the stream is the field `classes`

Uncompressed data is read where it lies, in chunks or not. The rest is converted into the cache.
"""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ..audio.codecs import RAW_CODECS
from ..audio.limits import MAX_STORED_BYTES, AudioError
from ..audio.probe import probe
from ..audio.stored import PIECE
from ..errors import CorpusError
from .parsing.arrays import MAX_FLOATS_IN_FIELD, parse_frame_shift
from .parsing.copies import Copy
from .parsing.fields import EXTRAS, NAMES, described, find_roles
from .parsing.limits import check_inflated_size
from .parsing.scales import Scale, with_scale
from .parsing.source import NEEDS_RATE, Entry, Features, Raw, Source

NAME = re.compile(r"\.(hdf5?|h5)(\.\d+)?$", re.IGNORECASE)  # i6_core numbers the files of a job: data.hdf.1
MAX_CHANNELS = 8
_BLOCK_BYTES = 1 << 24
Place = tuple[str, int, int, bytes]  # path, offset, size and pieces


def find_sources(paths: list[Path]) -> Iterator[Source]:
    for path in paths:
        if NAME.search(path.name) and not path.is_dir():
            yield Source(path, (path,), (path,), list_entries, True, "hdf")


def _width(dataset: Any) -> int:
    return math.prod(dataset.shape[1:])


def _blocks(dataset: Any) -> Iterator[np.ndarray]:
    step = max(1, _BLOCK_BYTES // (_width(dataset) * dataset.dtype.itemsize))
    return (dataset[start : start + step] for start in range(0, len(dataset), step))


def _extents(dataset: Any) -> tuple[list[int], list[int]] | None:
    """The runs of the file that hold a dataset: where each begins in the data, and in the file."""
    plan = dataset.id.get_create_plist()
    if plan.get_nfilters() or plan.get_external_count() or dataset.is_virtual or dataset.file.userblock_size:
        return None
    if dataset.chunks is None:
        return None if (offset := dataset.id.get_offset()) is None else ([0], [offset])
    if dataset.chunks[1:] != dataset.shape[1:]:
        return None
    chunks: list[Any] = []
    dataset.id.chunk_iter(chunks.append)
    rows, size = dataset.chunks[0], math.prod(dataset.chunks) * dataset.dtype.itemsize
    offsets = dict(sorted((chunk.chunk_offset[0] // rows, chunk.byte_offset) for chunk in chunks))
    if list(offsets) != list(range(-(-len(dataset) // rows))):  # some were never written
        return None
    firsts = [i for i, offset in offsets.items() if offsets.get(i - 1) != offset - size]
    return [i * size for i in firsts], [offsets[i] for i in firsts]


def _places(
    source: Source, dataset: Any, lengths: np.ndarray, dtype: np.dtype, copy: Copy, shift: int = 0
) -> Iterator[Place]:
    """Where each sequence of a stream lies as `dtype`, with integers moved up by `shift` bits."""
    path = str(source.path)
    extents = _extents(dataset) if dataset.dtype == dtype and dataset.file.filename == path and not shift else None
    if extents is None:
        path, extents = copy.path, ([0], [copy.add(b"")])
        for block in _blocks(dataset):
            if dtype.kind == "i" and _is_wide(dataset):
                block = np.minimum(block.astype(np.int64) << shift, np.iinfo(dtype).max)
            copy.add(block.astype(dtype).tobytes())
    starts, offsets = extents
    borders = (np.append(0, np.cumsum(lengths)) * _width(dataset) * dtype.itemsize).tolist()
    run = 0
    for at, end in pairwise(borders):
        size, pieces = end - at, []
        while at < end:
            while run + 1 < len(starts) and starts[run + 1] <= at:
                run += 1
            stop = min([end, *starts[run + 1 : run + 2]])
            pieces.append((offsets[run] + at - starts[run], stop - at))
            at = stop
        packed = b"".join(PIECE.pack(*piece) for piece in pieces) if len(pieces) > 1 else b""
        yield path, pieces[0][0] if pieces else 0, size, packed if size <= MAX_STORED_BYTES else b""


def _string(value: Any) -> str:
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else str(value)


def _values(name: str, dataset: Any, lengths: np.ndarray) -> list[Any]:
    """Each sequence of a stream as a field."""
    data, ends = dataset[()], np.cumsum(lengths).tolist()
    data = data.reshape(len(data)) if _width(dataset) == 1 else data
    parts = [data[start:end] for start, end in zip([0, *ends], ends, strict=False)]
    if dataset.dtype.kind in "OS":
        return [" ".join(map(_string, part)) for part in parts]
    if dataset.dtype == np.uint8 and data.ndim == 1 and name in (*NAMES["text"], *NAMES["speaker"], "raw"):
        try:
            return [part.tobytes().decode() for part in parts]
        except UnicodeDecodeError:
            pass
    if dataset.dtype.kind == "f" and lengths.max(initial=0) * _width(dataset) > MAX_FLOATS_IN_FIELD:
        return [None] * len(parts)
    if name in (*NAMES["speaker"], "label", "language") and (lengths == 1).all():
        return data.tolist()
    return [part.tolist() for part in parts]


def _holds_targets(file: Any) -> bool:
    inputs = file["inputs"]
    if inputs.dtype.kind not in "iu":
        return inputs.dtype.kind != "f"
    if inputs.ndim == 1 and (int(file.attrs.get("inputPattSize", 1)) > 1 or len(file.get("labels", ())) > 1):
        return True
    return inputs.dtype.itemsize >= 4 and all(block.min() >= 0 for block in _blocks(inputs))


def _is_surely_audio(inputs: Any, lengths: np.ndarray) -> bool:
    """In a file that is joined, where numbers may as well be values for each frame or utterance."""
    if _width(inputs) > MAX_CHANNELS or not inputs.size:
        return False
    if "sample_rate" in find_roles(inputs.file.attrs, None):
        return True
    if inputs.dtype == np.uint8:
        with suppress(AudioError):
            return bool(probe(memoryview(inputs[: lengths[lengths > 0][0]].tobytes())))
        return False
    is_long = lengths.max() * _width(inputs) > MAX_FLOATS_IN_FIELD
    return bool(is_long and (inputs.dtype.kind == "f" or any(block.min() < -1 for block in _blocks(inputs))))


def _is_wide(dataset: Any) -> bool:
    return bool(dataset.dtype.kind == "i" and dataset.dtype.itemsize > 2)


def _sample_type(source: Source, dataset: Any) -> np.dtype:
    dtype = dataset.dtype.newbyteorder("<")
    if dtype.kind == "f":
        return dtype if dtype in RAW_CODECS else np.dtype("<f4")
    if dtype not in RAW_CODECS and not (dtype == np.uint8 and _width(dataset) == 1):
        raise CorpusError(
            f"{source.path}: its audio is {dtype} {list(dataset.shape)}, which is no known kind of samples."
        )
    return dtype


def _streams(source: Source, file: Any) -> dict[str, tuple[Any, np.ndarray]]:
    """Each dataset, with the lengths of its sequences."""
    targets = file.get("targets/data", {})
    datasets = {"inputs": file["inputs"]} if "inputs" in file else {}
    datasets |= {name: targets[name] for name in sorted(targets)}
    for dataset in (*datasets.values(), file["seqTags"], file["seqLengths"]):
        chunk_bytes = math.prod(dataset.chunks or [0]) * dataset.dtype.itemsize
        check_inflated_size(
            source.path, max(dataset.size * dataset.dtype.itemsize, chunk_bytes), source.path.stat().st_size
        )
    table = file["seqLengths"][()].astype(np.int64)
    table = np.repeat(table[:, None], len(datasets), axis=1) if table.ndim == 1 else table
    if len(table) != len(file["seqTags"]) or table.shape[1] < len(datasets) or table.min(initial=0) < 0:
        raise ValueError(f"seqLengths {list(table.shape)} does not fit {len(file['seqTags'])} ids and {list(datasets)}")
    for column, (name, dataset) in enumerate(datasets.items()):
        if table[:, column].sum() != len(dataset):
            raise ValueError(f"the lengths of {name} add up to {table[:, column].sum()}, but it holds {len(dataset)}")
    return {name: (dataset, table[:, column]) for column, (name, dataset) in enumerate(datasets.items())}


def _with_audio(entries: list[Entry], source: Source, dataset: Any, lengths: np.ndarray, copy: Copy) -> list[Entry]:
    def checked(scale: Scale) -> Scale:
        for block in _blocks(dataset):
            scale.check(block)
        return scale

    scale = with_scale(source, checked) if _is_wide(dataset) else None
    dtype, raw = scale.dtype if scale else _sample_type(source, dataset), None
    if dtype != np.uint8:
        stored = find_roles(dataset.file.attrs, None).get("sample_rate")
        rate = int(dataset.file.attrs[stored]) if stored else source.options.sample_rate
        if rate is None:
            raise CorpusError(f"{source.path}: its audio {NEEDS_RATE}.")
        raw = Raw(RAW_CODECS[dtype], rate, _width(dataset))
    return [
        entry._replace(path=path, offset=offset, size=size, pieces=pieces, raw=raw)
        for entry, (path, offset, size, pieces) in zip(
            entries, _places(source, dataset, lengths, dtype, copy, scale.shift if scale else 0), strict=True
        )
    ]


def _with_features(entries: list[Entry], source: Source, dataset: Any, lengths: np.ndarray, copy: Copy) -> list[Entry]:
    shift = parse_frame_shift(dataset.attrs.get("frame_shift"))
    places = _places(source, dataset, lengths, np.dtype("<f4"), copy)
    return [
        entry._replace(features=Features(path, count, _width(dataset), shift, offset, size, pieces) if count else None)
        for entry, count, (path, offset, size, pieces) in zip(entries, lengths.tolist(), places, strict=True)
    ]


def _entries(source: Source, file: Any, copy: Copy) -> list[Entry]:
    if "seqTags" not in file or "seqLengths" not in file:
        raise CorpusError(f"{source.path}: it is not an HDF of RETURNN's HDFDataset, which has seqTags and seqLengths.")
    streams, columns = _streams(source, file), source.options.columns or {}
    place = str(source.path)
    entries = [Entry(_string(tag), "", place=place) for tag in file["seqTags"][()]]
    if not entries:
        return entries
    if "inputs" in streams and (
        _holds_targets(file) or (source.options.is_parallel and not _is_surely_audio(*streams["inputs"]))
    ):
        streams["inputs" if "classes" in streams else "classes"] = streams.pop("inputs")
        audio = features = None
    else:
        audio = streams.pop(columns.get("audio") or "inputs", None)
        features = streams.pop(find_roles(streams, columns).get("features", ""), None)
        if audio and _width(audio[0]) > MAX_CHANNELS:
            audio, features = None, audio

    per_row = {}
    if EXTRAS in file:  # it has the text and the speaker that these streams repeat for RETURNN
        per_row[EXTRAS] = list(map(_string, file[EXTRAS][()]))
        streams = {name: stream for name, stream in streams.items() if name not in ("orth", "speaker_name")}
    per_row |= {name: _values(name, *stream) for name, stream in streams.items()}
    texts = [name for name, values in per_row.items() if isinstance(values[0], str) or name in NAMES["speaker"]]
    roles = {role: name for role, name in find_roles(texts, columns).items() if role != "id"}
    left_out = tuple(name for name, values in per_row.items() if values[0] is None)
    for row, values in enumerate(zip(*per_row.values(), strict=True)):
        entry = entries[row]._replace(left_out=left_out) if left_out else entries[row]
        entries[row] = described(entry, dict(zip(per_row, values, strict=True)), roles)
    if features:
        entries = _with_features(entries, source, *features, copy)
    if audio:
        return _with_audio(entries, source, *audio, copy)
    if features:
        rate = source.options.sample_rate
        return [e.without_audio(rate) if e.features else e._replace(problem="holds no frames") for e in entries]
    return entries


def list_entries(source: Source) -> list[Entry]:
    import h5py

    try:
        with h5py.File(source.path, "r", locking=False) as file, Copy(source) as copy:
            return _entries(source, file, copy)
    except (OSError, KeyError, ValueError, TypeError, IndexError, AttributeError, RuntimeError) as error:
        raise CorpusError(f"{source.path}: the HDF is cut short or damaged ({error}). Copy the file again.") from None
