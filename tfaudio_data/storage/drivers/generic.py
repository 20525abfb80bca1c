"""Any fsspec file system, through the methods that all of them have."""

import uuid
from contextlib import suppress
from typing import Any, ClassVar

import fsspec

from ..access import Options, private
from ..failures import Changed
from ..versions import FOLDER, Listing, Part, Version, tagged
from .base import Driver

# What `info` may hold, the best first. Times come last, since they also move with metadata.
_TAGS = ("generation", "ETag", "etag", "blob_id", "LastModified", "last_modified", "mtime", "created")


class Generic(Driver):
    DEFAULTS: ClassVar[Options] = {}

    def __init__(self, url: str, options: Options) -> None:
        fresh = {"skip_instance_cache": True, "use_listings_cache": False}
        self.fs, _ = fsspec.core.url_to_fs(private(url), **{**fresh, **self.DEFAULTS, **options})

    def path(self, url: str) -> str:
        return self.fs._strip_protocol(private(url))

    def version_in(self, info: dict[str, Any]) -> Version:
        return tagged(info["size"], next((info[name] for name in _TAGS if info.get(name)), None))

    def stat(self, url: str) -> Version | None:
        info = self.fs.info(self.path(url))
        return None if info["type"] == "directory" else self.version_in(info)

    def list(self, url: str) -> Listing:
        folder = self.path(url).rstrip("/") + "/"
        # A file is listed as itself, and some stores list an empty object that marks the folder.
        inside = [info for info in self.fs.ls(folder, detail=True) if info["name"].startswith(folder)]
        return {
            info["name"].removeprefix(folder).rstrip("/"): FOLDER if info["type"] == "directory" else self.listed(info)
            for info in inside
        }

    def listed(self, info: dict[str, Any]) -> Version | None:
        """The version of a listed file, where it is certain to be the one that `stat` gives."""
        return None

    def get(self, url: str, offset: int, size: int) -> Part:
        before = self.file_version(url)
        end = min(offset + size, before.size)
        data = self.fs.cat_file(self.path(url), start=offset, end=end) if offset < end else b""
        if self.stat(url) != before:
            raise Changed(url)
        return Part(data, before)

    def put(self, path: str, url: str) -> None:
        folder, _, name = self.path(url).rpartition("/")
        partial = f"{folder}/.{name}.{uuid.uuid4().hex}.partial"
        self.fs.makedirs(folder, exist_ok=True)
        try:
            self.fs.put_file(path, partial)
            self.fs.mv(partial, self.path(url))
        except BaseException:
            with suppress(Exception):
                self.fs.rm_file(partial)
            raise

    def delete(self, url: str) -> None:
        self.fs.rm_file(self.path(url))
