"""What a driver's exception means: the file is missing, the trouble will pass, or it will last."""

import errno
import os
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from http import HTTPStatus
from typing import TypeVar

from ..errors import CorpusError
from .access import scrubbed

T = TypeVar("T")
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS, LEAST_ATTEMPTS = 0.05, 5.0, 3
LONGEST_ASKED_PAUSE_SECONDS = 300.0
EXITING = threading.Event()  # whoever works in the background sets it when Python ends

# By name, as the libraries come with extras: aiohttp, botocore, requests, httpx, urllib3, fsspec and TensorFlow.
_PASSING = {
    *("ConnectionError", "TimeoutError", "ClientConnectionError", "ClientPayloadError", "HTTPClientError"),
    *("IncompleteReadError", "ResponseParserError", "ChunkedEncodingError", "Timeout", "TransportError"),
    *("ProtocolError", "HttpProcessingError", "UnavailableError", "DeadlineExceededError", "AbortedError"),
}
_UNTRUSTED = {"ClientSSLError", "SSLCertVerificationError"}
_PASSING_CODES = ("RequestTimeout", "SlowDown", "Throttling")  # of S3, which sends the first with 400


class StorageError(CorpusError):
    """The storage refuses, or keeps failing. It is no OSError, so that nothing takes it for a bad or missing file.

    Attributes:
        status: Of HTTP; None where there was no answer.
    """

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_refusal(self) -> bool:
        """Whether it is about this one request, as when a key may read files but not list them."""
        return self.status == 501 or (self.status is not None and not _passes(self.status))


class Changed(OSError):
    """The file is not the version that was asked for."""

    def __init__(self, url: str) -> None:
        super().__init__(errno.ESTALE, "it changed while it was read", url)


class Status(Exception):
    """An answer that is no success."""

    def __init__(self, status: int, retry_after: str = "") -> None:
        super().__init__(status)
        self.status, self.retry_after = status, retry_after


def seconds_from(variable: str, default: float) -> float:
    try:
        return float(os.environ.get(variable) or default)
    except ValueError:
        raise ValueError(f"{variable} must be a number of seconds, but is {os.environ[variable]!r}.") from None


def timeout_seconds() -> float:
    """For which a connection may be silent."""
    return seconds_from("TFAUDIO_DATA_TIMEOUT_SECONDS", 15)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _passes(status: int) -> bool:
    return status in (408, 425, 429) or (status >= 500 and status not in (501, 505))


def status_of(error: BaseException) -> tuple[int | None, str]:
    """The HTTP status that a driver's exception stands for, and the storage's own name for it."""
    for link in _chain(error):
        response = getattr(link, "response", None)
        if isinstance(response, dict) and "ResponseMetadata" in response:  # botocore
            return response["ResponseMetadata"].get("HTTPStatusCode"), str(response.get("Error", {}).get("Code", ""))
        if isinstance(link, OSError) and str(link).startswith("Forbidden"):  # gcsfs
            return 403, ""
        if type(link).__name__ == "ClientResponseError" and link.__cause__:  # aiohttp's 400 for a garbled answer
            continue
        for status in (vars(link).get("status"), vars(link).get("code"), getattr(response, "status_code", None)):
            if isinstance(status, int) and status >= 400:
                return status, ""
    return None, ""


def _described(error: Exception, url: str) -> str:
    status, code = status_of(error)
    if status is None:
        words = scrubbed(str(error), url).strip().partition("\n")[0].rstrip(".")
        return f"{type(error).__name__}: {words}" if words else type(error).__name__
    phrase = next((known.phrase for known in HTTPStatus if known == status), "")
    return f"status {status} {phrase}".rstrip() + f" ({code})" * (code.isalpha() and code != phrase)


def _will_pass(error: Exception) -> bool:
    status, code = status_of(error)
    if status is not None:
        return _passes(status) or code.startswith(_PASSING_CODES)
    kinds = {kind.__name__ for link in _chain(error) for kind in type(link).__mro__}
    return bool(kinds & _PASSING) and not kinds & _UNTRUSTED


def _asked_pause(error: Exception) -> float:
    with suppress(ValueError):  # it may also be a date
        return min(float(getattr(error, "retry_after", "")), LONGEST_ASKED_PAUSE_SECONDS)
    return 0.0


class Attempts:
    """Of one request, or of one download that goes on where it broke off."""

    def __init__(self, url: str, doing: str = "read") -> None:
        self._url, self._doing, self._count, self._since = url, doing, 0, 0.0

    def failed(self, error: Exception) -> None:
        """Returns after a pause if it is worth another attempt, and else raises what the failure means."""
        if isinstance(error, StorageError | Changed | IsADirectoryError | MemoryError):
            raise error
        status, _ = status_of(error)
        if self._doing == "read" and (status in (404, 410) or (not status and isinstance(error, FileNotFoundError))):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self._url) from None
        failure = f"{self._url}: it cannot be {self._doing}: {_described(error, self._url)}"
        if not _will_pass(error):
            raise StorageError(f"{failure}. Check the URL, the credentials and storage_options.", status) from None
        self._count, self._since = self._count + 1, self._since or time.monotonic()
        lasted = time.monotonic() - self._since
        if self._count >= LEAST_ATTEMPTS and lasted >= seconds_from("TFAUDIO_DATA_RETRY_SECONDS", 30):
            remedy = "Check the storage, or raise TFAUDIO_DATA_RETRY_SECONDS"
            raise StorageError(f"{failure}, in {self._count} attempts over {lasted:.0f} s. {remedy}.", status) from None
        pause = min(FIRST_PAUSE_SECONDS * 2 ** min(self._count - 1, 16), LONGEST_PAUSE_SECONDS)
        if EXITING.wait(max(pause * random.SystemRandom().uniform(0.5, 1), _asked_pause(error))):
            raise StorageError(f"{failure}.", status) from None


def retried(url: str, request: Callable[[], T], doing: str = "read") -> T:
    attempts = Attempts(url, doing)
    while True:
        try:
            return request()
        except Exception as error:  # each driver has kinds of its own
            attempts.failed(error)
