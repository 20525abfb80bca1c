"""TFRecord files of tf.train.Example, plain or compressed, and those of TensorFlow Datasets.

A record is its size as uint64, a checksum of that, the data, and a checksum of that. There is no standard schema, so
features are known by their names, as the columns of a table are. The audio may be an encoded file, a list of floats,
a serialized tensor, or a list of unscaled integers, as in TFDS, which has the rate in features.json.
"""

import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import google_crc32c
import numpy as np

from ..audio.codecs import RAW_CODECS, RAW_TYPES, Codec
from ..audio.limits import MAX_STORED_BYTES
from ..errors import CorpusError
from .parsing.arrays import MAX_FLOATS_IN_FIELD, npy_features
from .parsing.copies import Copy
from .parsing.example import BYTES, FLOATS, Feature, message_fields, numbers, parse_example
from .parsing.fields import NAMES, check_columns, described, find_roles, plain_name
from .parsing.limits import check_inflated_size
from .parsing.lines import read_document
from .parsing.scales import Scale, with_scale
from .parsing.source import NEEDS_RATE, Entry, Raw, Source
from .parsing.values import decode_text

NAME = re.compile(r"\.(tfrecords?|tfrec|tfr)([-._]\d+(-of-\d+)?)?(\.gz|\.zlib|\.z)?$", re.IGNORECASE)
_HEADER = struct.Struct("<QI")
_MAGIC = (b"RIFF", b"RF64", b"fLaC", b"OggS", b"ID3", b"NIST", b"FORM")
_OTHER_AUDIO_NAMES = ("audio_encoded", "audio_data", "audio_bytes", "encoded", "samples")
_TENSOR_TYPES = {1: Codec.PCM_FLOAT32, 2: Codec.PCM_FLOAT64, 3: Codec.PCM_INT32, 5: Codec.PCM_INT16}


def masked_crc(data: bytes) -> int:
    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _is_header(head: bytes) -> bool:
    return len(head) == _HEADER.size and masked_crc(head[:8]) == _HEADER.unpack(head)[1]


def is_tfrecord(path: Path) -> bool:
    """By its name or else, as such files often have no suffix, by its first checksum."""
    if NAME.search(path.name):
        return not path.is_dir()
    if not path.is_file() or re.fullmatch(r"\.[A-Za-z]\w{1,6}", path.suffix.replace(".record", "")):
        return False
    with open(path, "rb") as file:
        return _is_header(file.read(_HEADER.size))


def find_sources(paths: list[Path]) -> Iterator[Source]:
    for path in filter(is_tfrecord, paths):
        description = filter(Path.is_file, [path.with_name("features.json")])
        yield Source(path, (path, *description), (path,), list_entries, True, "tfrecord")


class _Inflating:
    """Reads a gzip or zlib stream."""

    def __init__(self, file: IO[bytes], path: Path) -> None:
        self._file, self._path, self._size, self._stored_size = file, path, 0, path.stat().st_size
        self._inflater = zlib.decompressobj(47)

    def read(self, size: int) -> bytes:
        check_inflated_size(self._path, self._size + size, self._stored_size)
        parts = []
        while size:
            if self._inflater.eof:  # gzip files may be joined
                if not (data := self._inflater.unused_data or self._file.read(1 << 16)):
                    break
                self._inflater = zlib.decompressobj(47)
            else:
                data = self._inflater.unconsumed_tail or self._file.read(1 << 16)
            parts.append(self._inflater.decompress(data, size))
            if not data and not parts[-1] and not self._inflater.eof:
                raise EOFError("the compressed data breaks off")
            size, self._size = size - len(parts[-1]), self._size + len(parts[-1])
        return b"".join(parts)


def _records(file: IO[bytes] | _Inflating, limit: int) -> Iterator[tuple[int, bytes | None]]:
    """The offset and the data of each; None for data that fails its checksum."""
    offset = 0
    while head := file.read(_HEADER.size):
        if not _is_header(head):
            raise EOFError(f"there is no record at byte {offset}")
        size = _HEADER.unpack(head)[0]
        if size > MAX_STORED_BYTES or offset + size > limit:
            raise EOFError(f"the record at byte {offset} runs past the end, or is over the limit of 2 GiB")
        data, checksum = file.read(size), file.read(4)
        if len(checksum) < 4:
            raise EOFError(f"the record at byte {offset} runs past the end")
        yield offset + _HEADER.size, data if masked_crc(data) == int.from_bytes(checksum, "little") else None
        offset += _HEADER.size + size + 4


def _value(data: bytes, name: str, feature: Feature) -> Any:
    """None for what is not fit to be a field."""
    if feature.kind == BYTES:
        try:
            values: list[Any] = [decode_text(data[start:end], name) for start, end in feature.ranges]
        except ValueError:
            if plain_name(name) in (*NAMES["text"], *NAMES["id"]):
                raise
            return None
    else:
        array = numbers(data, feature)
        if feature.kind == FLOATS and len(array) > MAX_FLOATS_IN_FIELD:
            return None
        values = array.tolist()
    return values[0] if len(values) == 1 else values


def _tensor(data: bytes, start: int, end: int) -> tuple[Codec, int, int, int] | None:
    """The type, channels, start and end of the samples in what tf.io.serialize_tensor gave."""
    with suppress(ValueError, KeyError, IndexError):
        parts = {number: (first, last) for number, first, last in message_fields(data, start, end)}
        sizes = [size for _, *each in message_fields(data, *parts[2]) for _, *size in message_fields(data, *each)]
        shape = numbers(data, Feature(3, [(first, last) for first, last in sizes])).tolist()
        channels = shape[1] if len(shape) == 2 and shape[0] > 1 else 1
        if data[start] == 8 and len(shape) <= 2 and channels <= 8:
            return _TENSOR_TYPES[data[parts[1][0]]], channels, *parts[4]
    return None


def _audio(
    data: bytes, audio: Feature, values: dict[str, Any], scale: Scale
) -> tuple[tuple[int, int] | bytes, Codec | None, int]:
    """Its range in the record or its converted bytes; and, for raw samples, their type and channels."""
    channels = next((v for name in ("channels", "num_channels") if isinstance(v := values.get(name), int)), 1)
    if audio.kind == FLOATS:
        where = audio.ranges[0] if len(audio.ranges) == 1 else numbers(data, audio).tobytes()
        return where, Codec.PCM_FLOAT32, channels
    if audio.kind != BYTES:
        return scale.converted(numbers(data, audio)).tobytes(), RAW_CODECS[scale.dtype], channels
    if len(audio.ranges) != 1:
        raise ValueError(f"has {len(audio.ranges)} strings as its audio, not one")
    start, end = audio.ranges[0]
    if not data.startswith(_MAGIC, start):
        if tensor := _tensor(data, start, end):
            if tensor[0] == Codec.PCM_INT32:
                samples = scale.converted(np.frombuffer(data[tensor[2] : tensor[3]], "<i4"))
                return tensor[2:] if scale.bits == 32 else samples.tobytes(), RAW_CODECS[scale.dtype], tensor[1]
            return tensor[2:], *tensor[:2]
        counts = [v for name in ("num_samples", "length", "num_frames") if isinstance(v := values.get(name), int)]
        for codec in (Codec.PCM_INT16, Codec.PCM_FLOAT32):
            if counts and end - start == counts[0] * channels * RAW_TYPES[codec].itemsize:
                return (start, end), codec, channels
    return (start, end), None, channels


class _Reader:
    def __init__(self, source: Source, copy: Copy, in_place: bool, scale: Scale) -> None:
        self._source, self._copy, self._in_place, self._scale = source, copy, in_place, scale
        self._roles: tuple[tuple[str, ...], dict[str, str]] = ((), {})
        rates = {
            rate
            for file in source.files[1:]
            for rate in re.findall(r'"sample_?[rR]ate":\s*"?(\d+)', read_document(file))
        }
        self._rate = int(rates.pop()) if len(rates) == 1 else source.options.sample_rate

    def _place(self, offset: int, data: bytes, where: tuple[int, int] | bytes) -> tuple[str, int, int]:
        if isinstance(where, tuple) and self._in_place:
            return str(self._source.path), offset + where[0], where[1] - where[0]
        content = data[slice(*where)] if isinstance(where, tuple) else where
        return self._copy.path, self._copy.add(content), len(content)

    def _find_roles(self, features: dict[str, Feature]) -> dict[str, str]:
        if (names := tuple(sorted(features))) != self._roles[0]:
            columns = self._source.options.columns
            check_columns(names, {"audio": (columns or {}).get("audio", "")})
            short = {part: name for name in names for part in (name.rpartition("/")[2], name) if part}
            for name in names:
                if plain_name(name) in _OTHER_AUDIO_NAMES:
                    short.setdefault("audio", name)
            self._roles = names, {role: short[name] for role, name in find_roles(short, columns).items()}
        return self._roles[1]

    def entry(self, entry: Entry, offset: int, data: bytes) -> Entry:
        features = parse_example(data)
        roles = self._find_roles(features)
        audio, stored = features.pop(roles.get("audio", ""), None), features.get(roles.get("features", ""))
        has_npy = stored is not None and len(stored.ranges) == 1 and data.startswith(b"\x93NUMPY", stored.ranges[0][0])
        skipped = ("tfaudio_stamp", roles["features"] if has_npy else "")
        values = {name: _value(data, name, each) for name, each in features.items() if name not in skipped}
        if stored and has_npy:
            place, shift = self._place(offset, data, stored.ranges[0]), values.pop("frame_shift", None)
            shift = round(shift, 7) if isinstance(shift, float) else shift  # it was float32
            entry = entry._replace(features=npy_features(*place, data[slice(*stored.ranges[0])], shift))
        rate = values.pop(roles.get("sample_rate", ""), None) or self._rate
        where, codec, channels = _audio(data, audio, values, self._scale) if audio else (b"", None, 1)
        for name in ("num_samples", "channels"):
            values.pop(name, None)
        if None in values.values():
            entry = entry._replace(left_out=tuple(name for name, value in values.items() if value is None))
        entry = described(entry, values, roles)
        if audio is None:
            if entry.features or (self._source.options.is_parallel and "id" in roles):
                return entry.without_audio(rate if isinstance(rate, int) else None) if entry.features else entry
            raise ValueError(f'has no audio among its features {", ".join(features)}; pass columns={{"audio": "NAME"}}')
        if codec is not None and not (isinstance(rate, int | float) and 0 < rate < 1e9):
            return entry._replace(problem=NEEDS_RATE)
        path, start, size = self._place(offset, data, where)
        raw = None if codec is None else Raw(codec, int(rate or 0), channels)
        return entry._replace(path=path, offset=start, size=size, raw=raw)


def list_entries(source: Source) -> list[Entry]:
    return with_scale(source, partial(_entries, source))


def _entries(source: Source, scale: Scale) -> list[Entry]:
    entries, shard = list[Entry](), str(source.path)
    stem = re.sub(r"\.(tfrecords?|tfrec|tfr|gz|zlib)\b", "", source.path.name)
    with open(source.path, "rb") as file, Copy(source) as copy:
        head = file.read(_HEADER.size)
        file.seek(0)
        is_plain = _is_header(head) or head[:1] not in (b"\x1f", b"\x78")
        reader = _Reader(source, copy, is_plain, scale)
        stream = (
            _records(file, source.path.stat().st_size) if is_plain else _records(_Inflating(file, source.path), 2**63)
        )
        try:
            for number, (offset, data) in enumerate(stream):
                entry = Entry(f"{stem}-{number}", "", place=f"{shard}, record {number}")
                try:
                    if data is None:
                        raise ValueError("is damaged: its record fails its checksum")
                    entries.append(reader.entry(entry, offset, data))
                except ValueError as error:
                    entries.append(entry._replace(id="", problem=str(error)))
        except (EOFError, zlib.error) as error:
            raise CorpusError(
                f"{source.path}: the TFRecord is cut short or damaged ({error}). Copy it again."
            ) from None
    return entries
