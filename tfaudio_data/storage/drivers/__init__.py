"""A driver for each scheme, on its fsspec file system. It makes each request once, and raises what it is given."""

import os
import threading

import fsspec

from ..access import Options, options_of, scrubbed
from ..failures import StorageError
from ..urls import origin_of, scheme_of
from .base import Driver
from .buckets import S3, Gcs
from .generic import Generic
from .hub import Hub
from .web import Web

_KINDS: dict[str, type[Generic | Web]] = {
    "http": Web,
    "https": Web,
    "s3": S3,
    "s3a": S3,
    "gs": Gcs,
    "gcs": Gcs,
    "hf": Hub,
}
_EXTRAS = {Web: "http", S3: "s3", Gcs: "gcs", Hub: "hf"}
# A driver reads these once, when it is made.
_VARIABLES = ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_PROFILE", "STORAGE_EMULATOR_HOST", "HF_TOKEN")
_DRIVERS: dict[tuple[int, str], list[tuple[object, Driver]]] = {}  # by process and origin
_LOCKS: dict[int, threading.Lock] = {}


def _of_tensorflow() -> Driver:
    from .gfile import Gfile

    return Gfile()


def _new(url: str, options: Options) -> Driver:
    scheme = scheme_of(url)
    kind = _KINDS.get(scheme) or Generic
    if scheme not in fsspec.available_protocols() and scheme not in fsspec.registry:
        return _of_tensorflow()
    try:
        return kind(url, options)
    except ImportError as error:
        if scheme == "gs" and not options:
            return _of_tensorflow()
        remedy = f"Install it with `pip install 'tfaudio_data[{_EXTRAS[kind]}]'`" if kind in _EXTRAS else error
        raise StorageError(f"{url}: the driver for {scheme}:// is missing. {remedy}.") from None
    except Exception as error:
        cause = f"{type(error).__name__}: {scrubbed(str(error), url)}"
        raise StorageError(f"{url}: its driver does not start ({cause}). Check storage_options.") from None


def driver_of(url: str) -> Driver:
    """A forked child makes its own, as connections and fsspec's thread do not carry over."""
    options = options_of(url)
    settings = (options, *map(os.environ.get, _VARIABLES))
    with _LOCKS.setdefault(os.getpid(), threading.Lock()):
        known = _DRIVERS.setdefault((os.getpid(), origin_of(url)), [])
        if not (driver := next((driver for other, driver in known if other == settings), None)):
            known.append((settings, driver := _new(url, options)))
        return driver
