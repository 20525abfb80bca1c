"""Corpora in the formats that are read but not packed. Each function returns the path to open."""

import csv
import gzip
import json
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ..writing.packed import Packed
from ..writing.shar import cut_of
from ..writing.tar import Tar, safe_name


def _name(utterance: Packed) -> str:
    return f"{safe_name(utterance.id)}.{utterance.suffix}"


def _store(folder: Path, utterance: Packed) -> Path:
    path = folder / _name(utterance)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(utterance.audio)
    return path


def _write_lines(path: Path, lines: Iterable[str]) -> Path:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def _write_table(path: Path, rows: Sequence[dict[str, Any]], **dialect: Any) -> Path:
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list({name: None for row in rows for name in row}), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def _row(utterance: Packed) -> dict[str, Any]:
    return {"id": utterance.id, "duration": utterance.duration, "text": utterance.text} | utterance.fields


def _rows(folder: Path, utterances: Sequence[Packed], column: str) -> list[dict[str, Any]]:
    return [{column: str(_store(folder / "audio", each).relative_to(folder))} | _row(each) for each in utterances]


def nemo(folder: Path, utterances: Sequence[Packed], shard_size: int) -> Path:
    return _write_lines(folder / "manifest.jsonl", map(json.dumps, _rows(folder, utterances, "audio_filepath")))


def nemo_tarred(folder: Path, utterances: Sequence[Packed], shard_size: int) -> Path:
    rows = []
    for number, start in enumerate(range(0, len(utterances), shard_size)):
        with open(folder / f"audio_{number}.tar", "wb") as file, Tar(file) as tar:
            for position, utterance in enumerate(utterances[start : start + shard_size], start):
                tar.put(name := f"audio_{position}.{utterance.suffix}", utterance.audio)
                rows.append({"audio_filepath": name, "shard_id": number} | _row(utterance))
    return _write_lines(folder / "tarred_audio_manifest.json", map(json.dumps, rows))


def lhotse(folder: Path, utterances: Sequence[Packed], shard_size: int) -> Path:
    with gzip.open(folder / "cuts.jsonl.gz", "wt", encoding="utf-8") as file:
        for utterance in utterances:
            cut = cut_of(utterance)
            cut["recording"]["sources"][0].update(type="file", source=str(_store(folder / "audio", utterance)))
            print(json.dumps(cut), file=file)
    return folder / "cuts.jsonl.gz"


def kaldi(folder: Path, utterances: Sequence[Packed], shard_size: int) -> Path:
    (data := folder / "data").mkdir()
    tables: dict[str, list[Any]] = {
        "wav.scp": [_store(folder / "audio", each) for each in utterances],
        "text": [each.text or "" for each in utterances],
        "utt2spk": [each.string("speaker") or each.id for each in utterances],
    }
    for name, values in tables.items():
        _write_lines(data / name, sorted(f"{each.id} {value}" for each, value in zip(utterances, values, strict=True)))
    return data


def common_voice(folder: Path, utterances: Sequence[Packed], shard_size: int) -> Path:
    for utterance in utterances:
        _store(folder / "clips", utterance)
    rows = [{"client_id": each.string("speaker"), "path": _name(each), "sentence": each.text} for each in utterances]
    return _write_table(folder / "train.tsv", rows, delimiter="\t", quoting=csv.QUOTE_NONE, quotechar=None)


def _speechbrain_row(folder: Path, utterance: Packed) -> dict[str, Any]:
    path = str(_store(folder / "audio", utterance))
    return {"duration": utterance.duration, "wav": path, "spk_id": utterance.string("speaker"), "wrd": utterance.text}


def speechbrain_csv(folder: Path, utterances: Sequence[Packed], shard_size: int) -> Path:
    return _write_table(folder / "train.csv", [{"ID": each.id} | _speechbrain_row(folder, each) for each in utterances])


def speechbrain_json(folder: Path, utterances: Sequence[Packed], shard_size: int) -> Path:
    rows = {each.id: _speechbrain_row(folder, each) for each in utterances}
    return _write_lines(folder / "train.json", [json.dumps(rows, indent=2)])


def librispeech(folder: Path, utterances: Sequence[Packed], shard_size: int) -> Path:
    chapters: dict[Path, list[str]] = {}
    for utterance in utterances:
        if len(parts := utterance.id.split("-")) != 3 or not "".join(parts).isalnum():
            raise ValueError(f'An id of LibriSpeech must be such as "19-198-0001", but is {utterance.id!r}.')
        listing = _store(folder / parts[0] / parts[1], utterance).with_name(f"{parts[0]}-{parts[1]}.trans.txt")
        chapters.setdefault(listing, []).append(f"{utterance.id} {utterance.text or ''}")
    for listing, lines in chapters.items():
        _write_lines(listing, lines)
    return folder


def table(folder: Path, utterances: Sequence[Packed], shard_size: int, *, suffix: str, delimiter: str) -> Path:
    return _write_table(folder / f"corpus.{suffix}", _rows(folder, utterances, "path"), delimiter=delimiter)


def class_folders(folder: Path, utterances: Sequence[Packed], shard_size: int) -> Path:
    for utterance in utterances:
        _store(folder / safe_name(utterance.string("speaker") or "unknown"), utterance)
    return folder


LAYOUTS: dict[str, Callable[[Path, Sequence[Packed], int], Path]] = {
    "nemo": nemo,
    "nemo_tarred": nemo_tarred,
    "lhotse": lhotse,
    "kaldi": kaldi,
    "common_voice": common_voice,
    "speechbrain_csv": speechbrain_csv,
    "speechbrain_json": speechbrain_json,
    "librispeech": librispeech,
    "csv": partial(table, suffix="csv", delimiter=","),
    "tsv": partial(table, suffix="tsv", delimiter="\t"),
    "folder": class_folders,
}
