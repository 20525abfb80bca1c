"""Credentials: `storage_options`, and the queries and passwords in URLs.

They are kept here, in the memory of the process. All other code sees public URLs alone, so no secret can reach an
index, a state, a name in the cache, a graph or a message.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from .urls import WEB, is_remote, origin_of, scheme_of

Options = Mapping[str, Any]

# Parameters that grant access or shape the answer. Any other may tell one file from another, as in get?id=7.
_GRANTS = re.compile(
    r"x-(amz|goog|oss|xet|id).*|response-.*|rsc.|s[vetpri]|s(pr|rt|ip|s|k.*)|dl|raw|download"
    r"|.*(sig|token|secret|credential|expire|policy|auth|hmac|password|key-?pair|(access|api)[-_]?key).*",
    re.IGNORECASE,
)
_PARTS = re.compile(r"([^:]+)://(?:([^/?]*)@)?([^/?]*)([^?]*)(?:\?(.*))?", re.DOTALL)
_LABEL = re.compile(r"query-[0-9a-f]{16}")
_IN_PATHS = "/:@!$&'()*+,;=~"  # what needs no escape


class _Secret(NamedTuple):
    user: str
    query: str


class _Given(NamedTuple):
    """The `storage_options` of one corpus, and the origins that its own paths name."""

    options: Options
    origins: frozenset[str]

    def of(self, url: str) -> Options:
        scheme = scheme_of(url)
        if isinstance(nested := self.options.get(scheme), Mapping):
            return nested
        if any(isinstance(self.options.get(other), Mapping) for other in ("s3", "gs", "gcs", "hf", *WEB)):
            return {}
        # Headers that are meant for one web server do not go to another that its manifest names.
        is_meant = origin_of(url) in self.origins if scheme in WEB else scheme in map(scheme_of, self.origins)
        return self.options if is_meant or not self.origins else {}


_OPENING: ContextVar[_Given | None] = ContextVar("storage_options", default=None)
_OPTIONS: dict[str, Options] = {}  # by folder
_SECRETS: dict[str, _Secret] = {}  # by folder, for the files beside a signed one and those that a pattern matches
_ORIGINALS: dict[str, str] = {}  # by public URL


def _folders(url: str) -> Iterator[str]:
    """The URL itself, and those above it up to its origin."""
    url, shortest = url.rstrip("/"), len(origin_of(url))
    while len(url) >= shortest:
        yield url
        url = url.rpartition("/")[0]


def _nearest(table: Mapping[str, Any], url: str) -> Any:
    return next((table[folder] for folder in _folders(url) if folder in table), None) if table else None


def _encoded(path: str) -> str:
    return quote(path, _IN_PATHS, errors="surrogateescape")


def public(url: str) -> str:
    """A URL that a user wrote, without its query and password, which are remembered. Other paths stay as they are.

    >>> public("https://me:pw@host/my%20data/a.tar?X-Amz-Signature=123")
    'https://host/my data/a.tar'
    """
    if not is_remote(url) or not (parts := _PARTS.fullmatch(url)):
        return url
    scheme, user, host, path, query = parts.groups("")
    if scheme.lower() not in WEB:
        if ":" not in user:  # as in abfs://container@account
            return url
        path, query = path + f"?{query}" * ("?" in url), ""
    elif _LABEL.fullmatch(user):
        return url
    naming = sorted(pair for pair in query.split("&") if pair and not _GRANTS.fullmatch(pair.partition("=")[0]))
    label = f"query-{hashlib.sha256('&'.join(naming).encode()).hexdigest()[:16]}@" if naming else ""
    plain = unquote(path, errors="surrogateescape") if scheme.lower() in WEB else path
    shown = f"{scheme.lower()}://{label}{host}{plain}"
    if user or query or (plain != path and _encoded(plain) != path):
        _ORIGINALS[shown] = url
    if user or query:
        _SECRETS[_fixed_folder(shown)] = _Secret(user, query)
    bind([_fixed_folder(shown) + "/"])
    return shown


def _fixed_folder(url: str) -> str:
    """The innermost folder above `url` whose name holds no pattern."""
    folder = re.split(r"[*?\[{]|_OP_", url)[0].rpartition("/")[0]
    return folder if "://" in folder else origin_of(url)


def private(url: str) -> str:
    """What a driver asks for, given a public URL."""
    if url in _ORIGINALS and " " not in _ORIGINALS[url]:
        return _ORIGINALS[url]
    user, query = _nearest(_SECRETS, url) or ("", "")
    scheme, _, rest = url.partition("://")
    host, slash, path = rest.partition("/")
    if scheme in WEB:
        host, path = host.rpartition("@")[2], _encoded(path)
    return f"{scheme}://{f'{user}@' * bool(user)}{host}{slash}{path}{f'?{query}' * bool(query)}"


def bind(urls: Iterable[str]) -> None:
    """From now on, what lies in the folders of these URLs is reached with the options of the `using` block."""
    if given := _OPENING.get():
        for url in filter(is_remote, urls):
            _OPTIONS[url.rstrip("/")] = _OPTIONS[_fixed_folder(url)] = options = given.of(url)
            if options or origin_of(url) not in _OPTIONS:
                _OPTIONS[origin_of(url)] = options


@contextmanager
def using(options: Options | None, urls: Iterable[str]) -> Iterator[None]:
    """Gives `options` to the public `urls`, for good, and to those that are met inside the block.

    With None, each place keeps the options that it was given before.
    """
    if options is not None and not (isinstance(options, Mapping) and all(isinstance(key, str) for key in options)):
        raise TypeError(f"storage_options must be a dict of the driver's arguments, but is a {type(options).__name__}.")
    urls = list(filter(is_remote, urls))
    token = _OPENING.set(_OPENING.get() if options is None else _Given(dict(options), frozenset(map(origin_of, urls))))
    try:
        bind(urls)
        yield
    finally:
        _OPENING.reset(token)


def options_of(url: str) -> Options:
    given = _OPENING.get()
    return given.of(url) if given else _nearest(_OPTIONS, url) or {}


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)


def scrubbed(text: str, url: str) -> str:
    """A driver's words about `url`, without what might be secret."""
    text = re.sub(r"://[^/\s]*@", "://", re.sub(r"\?\S+", "", text))
    for secret in _texts(options_of(url)):
        text = text.replace(secret, "...") if len(secret) > 3 else text
    return text
