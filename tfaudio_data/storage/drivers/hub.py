"""The Hugging Face hub. Its file system lists and writes; files are read by HTTP, which tells the version."""

import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar
from urllib.parse import quote

import fsspec
from fsspec.asyn import sync

from ..access import Options
from ..failures import Status
from ..versions import Listing, Part, Version, tagged
from .generic import Generic
from .web import Web

T = TypeVar("T")
TARGET_SECONDS = 300.0  # for which a redirect is followed without asking the hub again


class _HubFiles(Web):
    """The hub limits its requests, and sends those for large files on to a network that does not."""

    def __init__(self, url: str, address_of: Callable[[str], str], headers: Options) -> None:
        super().__init__(url, {"headers": headers})
        self._address_of, self._serves_ranges = address_of, True
        self._plain = Web(url, {})
        self._targets: dict[str, tuple[float, str, str]] = {}  # until when, where to, and the file's tag

    def _ask(self, method: str, url: str, take: Callable[[Any], Awaitable[T]], headers: Options, **more: Any) -> T:
        if method == "HEAD":  # the file may have been replaced
            self._targets.pop(url, None)
        until, target, tag = self._targets.get(url, (0.0, "", ""))
        is_known = time.monotonic() < until
        asker, address = (self._plain, target) if is_known else (self, self._address_of(url))

        async def ask() -> T:
            async with await asker._open(method, address, headers, **more) as answer:
                links = [link.headers["X-Linked-ETag"] for link in answer.history if "X-Linked-ETag" in link.headers]
                if links and method == "GET" and answer.url.origin() != answer.history[0].url.origin():
                    self._targets[url] = (time.monotonic() + TARGET_SECONDS, str(answer.url), links[0])
                answer.tag = tag if is_known else next(iter(links), None)
                return await take(answer)

        try:
            return sync(self._fs.loop, ask)
        except Status:
            if not is_known:
                raise
        self._targets.pop(url, None)  # it may have expired
        return self._ask(method, url, take, headers, **more)

    def _version(self, answer: Any, size: int) -> Version:
        return tagged(size, answer.tag or answer.headers.get("X-Linked-ETag") or answer.headers.get("ETag"))


class Hub(Generic):
    def __init__(self, url: str, options: Options) -> None:
        from huggingface_hub.utils import build_hf_headers

        self.fs = fsspec.filesystem("hf", **{"skip_instance_cache": True, **options})
        self._files = _HubFiles(url, self._address, build_hf_headers(token=self.fs.token))

    def _address(self, url: str) -> str:
        place = self.fs.resolve_path(self.path(url))
        if hasattr(place, "bucket_id"):
            return f"{self.fs.endpoint}/buckets/{place.bucket_id}/resolve/{quote(place.path)}"
        kind = {"dataset": "datasets/", "space": "spaces/"}.get(place.repo_type, "")
        revision = quote(place.revision, safe="")
        return f"{self.fs.endpoint}/{kind}{place.repo_id}/resolve/{revision}/{quote(place.path_in_repo)}"

    def stat(self, url: str) -> Version | None:
        try:
            return self._files.stat(url)
        except Status as refusal:
            if refusal.status != 404 or not self.list(url):
                raise
        return None

    def list(self, url: str) -> Listing:
        self.fs.dircache.clear()
        try:
            return super().list(url)
        except (NotImplementedError, ValueError):
            if url.rstrip("/").count("/") > 3:
                raise
            return {}  # it lies above any repository

    def get(self, url: str, offset: int, size: int) -> Part:
        return self._files.get(url, offset, size)

    def put(self, path: str, url: str) -> None:
        """It is one commit."""
        self.fs.put_file(path, self.path(url))
