"""Where an export goes. It replaces an earlier export, and nothing else."""

import hashlib
import os
import shutil
from pathlib import Path
from typing import Any

from ..frontends.json_files import write_object
from .formats import FORMATS, read_settings, settings_path


def _digest(path: Path) -> str:
    files = [path / "saved_model.pb", *sorted(path.glob("variables/*"))] if path.is_dir() else [path]
    digest = hashlib.sha256()
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()


def _record_at(path: Path) -> dict[str, Any] | None:
    try:
        record = read_settings(path)
        return record if "tfaudio_data" in record["versions"] else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _is_export(path: Path) -> bool:
    """A record alone does not tell, since another model may have been saved over its graph."""
    graph = path / "saved_model.pb" if path.is_dir() else path
    if not (record := _record_at(path)) or not graph.is_file():
        return False
    return record["sha256"] == _digest(path) if "sha256" in record else b"waveform" in graph.read_bytes()


def check_destination(path: Path, format: str) -> None:
    if path.is_dir() and not FORMATS[format].is_folder:
        raise ValueError(f"{path} is a folder, but {format} is one file. Name that, such as {path}/model.{format}.")
    if path.is_file() and FORMATS[format].is_folder:
        raise ValueError(f"{path} is a file, but a SavedModel is a folder. Name another path, or another format.")
    if path.is_dir() and any(path.iterdir()) and not _is_export(path):
        raise ValueError(f"{path} holds other files than an export of tfaudio_data. Name a new or empty folder.")
    if path.is_file() and path.stat().st_size and not _is_export(path):
        raise ValueError(f"{path} exists, and is not an export of tfaudio_data. Name another path, or delete it.")
    if not FORMATS[format].is_folder and settings_path(path).exists() and not _record_at(path):
        raise ValueError(f"{settings_path(path)} exists, and is not the record of an export. Name another path.")


def publish(draft: Path, path: Path, record: dict[str, Any]) -> dict[str, Any]:
    """Moves the graph into place. Returns the record as it is written beside it."""
    if draft.is_dir():
        shutil.copytree(draft, path, copy_function=os.replace, dirs_exist_ok=True)
    else:
        draft.replace(path)
    record = record | {"sha256": _digest(path)}
    write_object(settings_path(path), record)
    return record
