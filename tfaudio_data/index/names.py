"""The one rule by which an id or a path is taken for another."""

import unicodedata


def name_key(name: str) -> str:
    r"""Windows writes backslashes, and macOS stores an accent apart from its letter.

    >>> name_key("cafe\u0301\\a") == "caf\u00e9/a"
    True
    """
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")
