"""A folder that holds both loose audio and shards. Either alone could pass for the whole corpus."""

import tarfile
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ..errors import CorpusError, listing
from .oggzip import has_listing
from .parsing.lines import UNREADABLE
from .parsing.names import names_audio
from .parsing.source import Source

_LOOKED_AT_MEMBERS = 200


def _is_download(tar: Path, audio: Sequence[Path]) -> bool:
    """Whether it holds no audio, or the loose audio was unpacked from it."""
    with suppress(tarfile.TarError, *UNREADABLE), tarfile.open(tar, "r|*") as members:
        names = [member.name for member in islice(members, _LOOKED_AT_MEMBERS) if "/._" not in f"/{member.name}"]
        first = list(islice((Path(name).name for name in names if names_audio(name) or ".npy" in name), 8))
        return bool(names) and {file.name for file in audio} >= set(first)
    return False


def _is_hdf_of_returnn(path: Path) -> bool:
    """A model's weights are not. The names of a file's datasets lie near its start."""
    with open(path, "rb") as file:
        return ".hdf" in path.name.lower() or b"seqTags" in file.read(1 << 16)


def _holds_utterances(source: Source, audio: Sequence[Path]) -> bool:
    if source.format == "oggzip":
        return source.is_archive and (len(source.files) > 1 or has_listing(source.path))
    if source.format == "hdf":
        return _is_hdf_of_returnn(source.path)
    if source.format == "parquet":
        return source.path.stem != "metadata"  # which describes an audio folder to Hugging Face
    return source.format != "webdataset" or not _is_download(source.path, audio)


def refuse_mixture(folder: Path, audio: Sequence[Path], archives: Sequence[Source]) -> None:
    if shards := [source.path for source in archives if _holds_utterances(source, audio)]:
        raise CorpusError(
            f"{folder}: it holds {len(audio)} audio file(s), such as {audio[0].relative_to(folder)}, and also shards:"
            f'{listing(shards, 3)}\nName what you mean by a pattern, such as "{folder}/**/*{shards[0].suffix}" or '
            f'"{folder}/**/*{audio[0].suffix}", or move the rest away.'
        )
