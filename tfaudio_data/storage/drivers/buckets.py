"""S3 and Google Cloud Storage. `cat_file` drops an answer's headers, which tell the version, so ranges go below it."""

from abc import abstractmethod
from typing import Any, ClassVar

import fsspec
from fsspec.asyn import sync

from ..access import Options
from ..failures import status_of, timeout_seconds
from ..ranges import REQUESTS
from ..versions import Part, Version, tagged
from .base import range_header, total_of
from .generic import Generic


class _Bucket(Generic):
    def listed(self, info: dict[str, Any]) -> Version | None:
        return self.version_in(info)

    @abstractmethod
    async def _get(self, path: str, wanted: str) -> Part: ...

    def get(self, url: str, offset: int, size: int) -> Part:
        try:
            return sync(self.fs.loop, self._get, self.path(url), range_header(offset, size))
        except Exception as error:
            if status_of(error)[0] != 416:  # the range lies past the end
                raise
        return Part(b"", self.file_version(url))

    def put(self, path: str, url: str) -> None:
        """An object appears only when its upload is complete."""
        self.fs.put_file(path, self.path(url))


class S3(_Bucket):
    def __init__(self, url: str, options: Options) -> None:
        config = {
            "max_pool_connections": 4 * REQUESTS,
            "retries": {"total_max_attempts": 1},  # or each of our attempts would be five
            "read_timeout": timeout_seconds(),
        }
        config |= (fsspec.config.conf.get("s3", {}) | dict(options)).get("config_kwargs") or {}
        super().__init__(url, {**options, "config_kwargs": config})
        self.fs.retries = 1

    async def _get(self, path: str, wanted: str) -> Part:
        bucket, key, version_id = self.fs.split_path(path)
        where = {"Bucket": bucket, "Key": key, **({"VersionId": version_id} if version_id else {})}
        answer = await self.fs._call_s3("get_object", Range=wanted, **where, **self.fs.req_kw)
        try:
            data = await answer["Body"].read()
        finally:
            answer["Body"].close()
        return _part(data, wanted, answer.get("ContentRange"), answer.get("ETag") or answer.get("LastModified"))


class Gcs(_Bucket):
    DEFAULTS: ClassVar[Options] = {"requests_timeout": 300}

    async def _get(self, path: str, wanted: str) -> Part:
        headers, data = await self.fs._call("GET", self.fs.url(path), headers={"Range": wanted})
        generation = headers.get("x-goog-generation") or (await self.fs._info(path)).get("generation")
        return _part(data, wanted, headers.get("Content-Range"), generation)


def _part(data: bytes, wanted: str, content_range: str | None, tag: object) -> Part:
    if content_range:
        return Part(data, tagged(total_of(content_range), tag))
    first, last = map(int, wanted.removeprefix("bytes=").split("-"))  # the range was ignored
    return Part(data[first : last + 1], tagged(len(data), tag))
