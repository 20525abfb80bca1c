"""Paths in the cache that stand for URLs. indexing/remote.py fills them."""

import posixpath
import re
from pathlib import Path

from .store import Store, cache_folder

_NO_HOST = "%"  # as in hdfs:///path


def mirrors() -> Store:
    """Readers resolve the paths that they are given, so these are resolved from the start."""
    return Store("remote", 1, cache_folder().resolve())


def mirror_pattern() -> re.Pattern[str]:
    return re.compile(re.escape(str(mirrors().folder)) + rf"/[0-9a-f]{{32}}/([^/]+):/(?:{_NO_HOST}(?=/))?")


def is_mirrored(path: str | Path) -> bool:
    return ":/" in str(path) and bool(mirror_pattern().match(str(path)))


def with_urls(text: str | Path) -> str:
    """`text`, with the URL in place of each path in a mirror."""
    return mirror_pattern().sub(r"\1://", str(text)) if ":/" in str(text) else str(text)


def place_of(url: str) -> Path:
    """Below a mirror's root."""
    scheme, _, rest = url.partition("://")
    return Path(f"{scheme}:", posixpath.normpath("/" + _NO_HOST * rest.startswith("/") + rest).lstrip("/"))
