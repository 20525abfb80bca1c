"""What tells one content of a file from another."""

import hashlib
import uuid
from typing import Literal, NamedTuple

_THIS_PROCESS = uuid.uuid4().hex


class Version(NamedTuple):
    """At a URL, the time is a number made from the file's ETag or generation."""

    size: int
    mtime_ns: int


class Part(NamedTuple):
    """Bytes of a file, and the version that they are from."""

    data: bytes
    version: Version


FOLDER: Literal["folder"] = "folder"
Listing = dict[str, Version | Literal["folder"] | None]  # by name. None where the listing does not tell


def tagged(size: int, tag: object) -> Version:
    """The time has 60 bits, which as nanoseconds are a date that file systems can hold.

    A file without any tag may have changed at any time, so nothing that another process made from it is used.
    """
    text = str(tag or _THIS_PROCESS).removeprefix("W/").strip('"')
    return Version(size, int(hashlib.sha256(text.encode()).hexdigest()[:15], 16))
