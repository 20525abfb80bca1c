"""HTML in which the user's text stays text."""

import base64
import html
from collections.abc import Iterable, Sequence
from typing import Any

MAX_CHARACTERS = 200


def shortened(value: Any, limit: int = MAX_CHARACTERS) -> str:
    """On one line, and without what cannot be printed, such as half of a surrogate pair."""
    whole = "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    shown = "".join(each if each.isprintable() else repr(each)[1:-1] for each in whole[:limit])
    return shown + "…" * (len(whole) > limit)


def text(value: Any, limit: int = MAX_CHARACTERS) -> str:
    return html.escape(shortened(value, limit))


def paragraph(value: Any) -> str:
    return f"<p>{text(value, 1000)}</p>"


def _row(cells: Iterable[Any], tag: str) -> str:
    return "<tr>" + "".join(f'<{tag} style="text-align:left">{text(cell)}</{tag}>' for cell in cells) + "</tr>"


def table(rows: Iterable[Iterable[Any]], header: Sequence[str] = ()) -> str:
    head = f"<thead>{_row(header, 'th')}</thead>" if header else ""
    return f"<table>{head}<tbody>{''.join(_row(cells, 'td') for cells in rows)}</tbody></table>"


def data_url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def page(title: str, *parts: str) -> str:
    """The classes keep MathJax from taking dollar signs for formulas."""
    return f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{text(title)}</b></p>{"".join(parts)}</div>'
