"""HTTP and HTTPS.

fsspec's HTTP file system gives the session and its options. The requests are made here, since its `info` and `exists`
take any failure for a missing file, and its `cat_file` takes a whole file for the range that was asked for.
"""

import errno
import html
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import unquote, urljoin, urlsplit

import fsspec
from fsspec.asyn import sync

from ..access import Options, private
from ..failures import Status, timeout_seconds
from ..ranges import MERGED_BYTES, REQUESTS
from ..versions import FOLDER, Listing, Part, Version, tagged
from .base import Driver, range_header, total_of

T = TypeVar("T")
_LINK = re.compile(r"""<a\s(?:[^>]*?\s)?href=(?:"([^"]*)"|'([^']*)')""", re.IGNORECASE)


async def _new_session(**options: Any) -> Any:
    import aiohttp

    timeout = aiohttp.ClientTimeout(sock_connect=timeout_seconds(), sock_read=timeout_seconds())
    defaults: dict[str, Any] = {"timeout": timeout, "auto_decompress": False, "read_bufsize": MERGED_BYTES}
    if "connector" not in options:
        defaults["connector"] = aiohttp.TCPConnector(limit=4 * REQUESTS)
    return aiohttp.ClientSession(**defaults | options)


def _is_folder(answer: Any) -> bool:
    """A server may call any file HTML, so its name has to agree."""
    return answer.url.path.endswith("/") or (answer.content_type == "text/html" and not answer.url.suffix)


class Web(Driver):
    def __init__(self, url: str, options: Options) -> None:
        own = {"get_client": _new_session, "skip_instance_cache": True}
        self._fs = fsspec.filesystem("http", **{**own, **options, "encoded": True})
        self._serves_ranges: bool | None = None

    async def _open(self, method: str, target: str, headers: Options, **arguments: Any) -> Any:
        """The answer, which the caller releases."""
        headers = {"Accept-Encoding": "identity", **self._fs.kwargs.get("headers", {}), **headers}
        session, arguments = await self._fs.set_session(), self._fs.kwargs | arguments | {"headers": headers}
        answer = await session.request(method, self._fs.encode_url(target), **arguments)
        if answer.status >= 400 and answer.status != 416:
            answer.release()
            raise Status(answer.status, answer.headers.get("Retry-After", ""))
        return answer

    def _ask(self, method: str, url: str, take: Callable[[Any], Awaitable[T]], headers: Options, **more: Any) -> T:
        async def ask() -> T:
            async with await self._open(method, private(url), headers, **more) as answer:
                return await take(answer)

        return sync(self._fs.loop, ask)

    def _version(self, answer: Any, size: int) -> Version:
        return tagged(size, answer.headers.get("ETag") or answer.headers.get("Last-Modified"))

    def stat(self, url: str) -> Version | None:
        async def take(answer: Any) -> Version | None:
            if _is_folder(answer):
                return None
            if answer.content_length is None:
                raise Status(411)
            if answer.headers.get("Accept-Ranges") == "bytes" and self._serves_ranges is None:
                self._serves_ranges = True
            return self._version(answer, answer.content_length)

        try:
            return self._ask("HEAD", url, take, {}, allow_redirects=True)
        except Status as refusal:
            if refusal.status not in (400, 403, 405, 411, 501):  # a signature holds for GET alone
                raise
        with suppress(IsADirectoryError):
            return self.get(url, 0, 1).version
        return None

    def get(self, url: str, offset: int, size: int) -> Part:
        async def take(answer: Any) -> Part | None:
            if answer.status == 416:
                return None
            if answer.url.path.endswith("/"):
                raise IsADirectoryError(errno.EISDIR, "it is not a regular file", url)
            if answer.status == 206:
                if not answer.headers.get("Content-Range", "").startswith(f"bytes {offset}-"):
                    raise ConnectionError("the answer holds another range than was asked for")
                self._serves_ranges, total = True, total_of(answer.headers["Content-Range"])
                return Part((await answer.read())[:size], self._version(answer, total))
            data, at = bytearray(), 0
            async for chunk in answer.content.iter_any():
                data += chunk[max(0, offset - at) : max(0, offset + size - at)]
                if (at := at + len(chunk)) >= offset + size and answer.content_length:
                    break
            total = answer.content_length or at
            if offset or size < total:
                self._serves_ranges = False
            return Part(bytes(data), self._version(answer, total))

        async def take_nothing(answer: Any) -> Part:
            return Part(b"", self._version(answer, answer.content_length or 0))

        part = self._ask("GET", url, take, {"Range": range_header(offset, size)})
        return part or self._ask("GET", url, take_nothing, {})

    def serves_ranges(self, url: str) -> bool:
        if self._serves_ranges is None:
            self.get(url, 0, 1)
        return self._serves_ranges is not False

    def stream(self, url: str) -> Iterator[Part]:
        async def more() -> bytes:
            return await answer.content.read(MERGED_BYTES)

        answer = sync(self._fs.loop, self._open, "GET", private(url), {})
        try:
            size = answer.content_length
            found = self.get(url, 0, 1).version if size is None else self._version(answer, size)
            yield Part(b"", found)
            while data := sync(self._fs.loop, more):
                yield Part(data, found)
        finally:
            self._fs.loop.call_soon_threadsafe(answer.release)

    def list(self, url: str) -> Listing:
        """The links of the folder's page that lead one level down."""

        async def take(answer: Any) -> tuple[str, str]:
            return str(answer.url), await answer.text(errors="replace") if answer.content_type == "text/html" else ""

        base, page = self._ask("GET", url, take, {})
        folder, found = urlsplit(base), Listing()
        for link in _LINK.findall(page):
            target = urlsplit(urljoin(base, html.unescape("".join(link))))
            path, start = (unquote(parts.path, errors="surrogateescape") for parts in (target, folder))
            name, slash, deeper = path.removeprefix(start).partition("/")
            if target.netloc == folder.netloc and path.startswith(start) and not deeper:
                found[name] = FOLDER if slash else found.get(name)
        return found

    async def _done(self, answer: Any) -> None:
        if answer.status >= 300:
            raise Status(answer.status)

    def put(self, path: str, url: str) -> None:
        """One request that states its length, so that the server can tell one that broke off."""
        with open(path, "rb") as file:
            self._ask("PUT", url, self._done, {}, data=file)

    def delete(self, url: str) -> None:
        self._ask("DELETE", url, self._done, {})
