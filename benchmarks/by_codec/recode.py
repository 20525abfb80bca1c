"""recode.py CORPUS: adds the first 2 h of its FLAC files as public corpora store them. Needs the program ffmpeg."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

KINDS = {  # Common Voice, MLS, VoxCeleb 2
    "mp3": ["-ar", "48000", "-c:a", "libmp3lame", "-b:a", "64k", "-compression_level", "7"],
    "opus": ["-c:a", "libopus", "-b:a", "32k", "-compression_level", "3"],
    "m4a": ["-c:a", "aac", "-aac_coder", "fast", "-b:a", "64k"],
}
UTTERANCES = 580
AT_ONCE = 20


def encode(corpus: Path, kind: str, names: list[str]) -> None:
    inputs = [word for name in names for word in ("-i", corpus / "flac" / name)]
    targets = [(corpus / kind / name).with_suffix(f".{kind}") for name in names]
    outputs = [word for i, target in enumerate(targets) for word in ("-map", str(i), *KINDS[kind], target)]
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-y", *inputs, *outputs], check=True)


def recode(corpus: Path) -> None:
    rows = [json.loads(line) for line in (corpus / "flac/manifest.jsonl").read_text().splitlines()][:UTTERANCES]
    names = [row["audio_filepath"] for row in rows]
    for kind in KINDS:
        manifest = corpus / kind / "manifest.jsonl"
        if manifest.exists():
            continue
        manifest.parent.mkdir(exist_ok=True)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(
                pool.map(partial(encode, corpus, kind), (names[i : i + AT_ONCE] for i in range(0, len(names), AT_ONCE)))
            )
        recoded = (row | {"audio_filepath": row["audio_filepath"].replace(".flac", f".{kind}")} for row in rows)
        manifest.write_text("".join(json.dumps(row) + "\n" for row in recoded))


if __name__ == "__main__":
    recode(Path(sys.argv[1]))
