"""Tar members, and names for them that stay inside the folder they are unpacked in."""

import io
import json
import re
import tarfile
from typing import IO, Any
from urllib.parse import quote

_SAFE_PART = re.compile(r"(?!\.|__)[^\\]+")


def safe_name(name: str, dots: bool = True) -> str:
    """`name` if it is a plain relative path, with no dot in its last part unless `dots`; else percent-encoded.

    >>> safe_name("corpus/rec.1"), safe_name("../x")
    ('corpus/rec.1', '%2E%2E%2Fx')
    """
    parts = name.split("/")
    if name.isprintable() and all(map(_SAFE_PART.fullmatch, parts)) and (dots or "." not in parts[-1]):
        return name
    return quote(name, safe="", errors="surrogatepass").replace(".", "%2E").replace("__", "%5F_") or "%"


class Names:
    """Those of a shard's utterances. Of two members with one name, unpacking would keep one."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def take(self, name: str) -> str:
        while name in self._taken:
            name += f"-{len(self._taken)}"
        self._taken.add(name)
        return name


def json_bytes(value: Any) -> bytes:
    """One line, also for readers that split at U+2028 or do not expect UTF-8."""
    return json.dumps(value).encode()


class Tar(tarfile.TarFile):
    """`comment` goes into the first member's header."""

    def __init__(self, file: IO[bytes], comment: str = "") -> None:
        super().__init__(fileobj=file, mode="w", format=tarfile.PAX_FORMAT, encoding="utf-8", copybufsize=1 << 20)
        self._comment = comment

    def put(self, name: str, data: bytes) -> None:
        member = tarfile.TarInfo(name)
        member.size = len(data)
        if self._comment:
            member.pax_headers, self._comment = {"comment": self._comment}, ""
        self.addfile(member, io.BytesIO(data))
