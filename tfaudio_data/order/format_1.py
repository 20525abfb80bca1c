"""The settings in a resume state of format 1, which had English keys, and each augmentation as the text of a call."""

import ast
from collections.abc import Mapping
from typing import Any

from ..formats.parsing.limits import AST_LOCK

_CORPUS = {
    "the corpus's size": "size",
    "the digest of the corpus's ids, lengths and order": "rows",
    "the digest of the corpus's rates, spans and channels": "spans",
    "the digest of the corpus's texts": "texts",
}
_RENAMED = {
    "the mixture": "mixture",
    "the digest of the utterances in use": "in_use",
    "group sizes": "group_sizes",
    "boundaries": "boundary_samples",
}


def _augmentation(text: str) -> dict[str, Any]:
    """The call is parsed, never run."""
    name, _, arguments = text.partition("(")
    with AST_LOCK:
        call: Any = ast.parse(f"f({arguments}", mode="eval").body
        return {"type": name, **{keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}}


def _renamed(values: Mapping[str, Any]) -> dict[str, Any]:
    return {_RENAMED.get(key, key): value for key, value in values.items() if key not in _CORPUS}


def from_format_1(settings: Mapping[str, Any]) -> dict[str, Any]:
    return _renamed(settings) | {
        "corpus": {name: settings[key] for key, name in _CORPUS.items()},
        "mixture": settings["the mixture"] and _renamed(settings["the mixture"]),
        "augment": list(map(_augmentation, settings["augment"])),
    }
