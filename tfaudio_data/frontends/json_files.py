"""The JSON files that hold definitions, statistics and the records of exports."""

import json
import os
from pathlib import Path
from typing import Any


def read_object(path: "str | os.PathLike[str]") -> dict[str, Any]:
    try:
        content = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{os.fspath(path)} is not valid JSON: {error}.") from None
    if not isinstance(content, dict):
        raise ValueError(f"{os.fspath(path)} must hold one JSON object, in braces.")
    return content


def write_object(path: "str | os.PathLike[str]", content: dict[str, Any]) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
