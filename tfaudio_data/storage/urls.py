"""What a URL looks like."""

import os
import re
from typing import Any

WEB = ("http", "https")  # the schemes whose URLs have queries and are percent-encoded
_URL = re.compile(r"[A-Za-z][A-Za-z0-9.]*://")


def is_remote(path: Any) -> bool:
    """
    >>> is_remote("gs://bucket/a.zip"), is_remote("data/gs://a.zip")
    (True, False)
    """
    return bool(_URL.match(os.fsdecode(path)))


def scheme_of(url: str) -> str:
    return url.partition("://")[0].lower()


def origin_of(url: str) -> str:
    """
    >>> origin_of("s3://bucket/train/a.tar")
    's3://bucket'
    """
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{rest.partition('/')[0]}"
