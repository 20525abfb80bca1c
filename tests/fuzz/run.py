"""Write the seeds and run the fuzzer that `make fuzz` built: run.py FOLDER [LIBFUZZER OPTIONS]."""

import os
import subprocess
import sys
import zlib
from importlib.util import find_spec
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent))
from builders import CODECS, encode, signal
from flac_writer import write_flac

folder, options = Path(sys.argv[1]), sys.argv[2:]
kinds = [*CODECS, ("WAV", "PCM_24"), ("WAV", "DOUBLE"), ("WAVEX", "PCM_U8"), ("RF64", "FLOAT"), ("WAV", "ULAW")]
files = [encode(signal(1500, channels), codec=kind) for kind in kinds for channels in (1, 2)]
files += [encode(signal(50_000), 8000, codec) for codec in ("flac", "ogg", "opus")]
files += [encode(signal(900), codec=codec) * 2 for codec in ("ogg", "mp3")]
files += [encode(signal(900), codec=(container, "PCM_16")) for container in ("AIFF", "NIST")]
mp3 = encode(signal(9000), codec="mp3")
files.append(mp3[mp3.index(mp3[:2], len(mp3) // 2) :])  # a piece, whose first frames lack their data
for depth, channels in ((8, 3), (16, 1), (16, 2), (24, 2), (32, 2)):
    files.append(write_flac((signal(900, channels).astype(float) * 2 ** (depth - 1)).astype(np.int64), depth))
inputs = [head + data for data in files for head in (b"\0\0\0", b"\x16\x00\x02", b"\x14\x00\xa0", b"\x14\x01\xa0")]
inputs.append(b"\x08" + len(files[0]).to_bytes(2, "little") + zlib.compress(files[0])[2:-4])
(folder / "inputs").mkdir(exist_ok=True)
for number, data in enumerate(inputs):
    (folder / "inputs" / f"seed{number}").write_bytes(data)

packages = Path(find_spec("soundfile").origin).parent
libraries = {
    "FUZZ_SNDFILE": str(next(packages.glob("_soundfile_data/libsndfile*.so"))),
    "FUZZ_AVCODEC": str(next(packages.glob("av.libs/libavcodec*"))),
    "LD_LIBRARY_PATH": str(packages / "av.libs"),
}
# Leaks are looked for once, at the end.
limits = [
    "-timeout=10",
    "-malloc_limit_mb=256",
    "-close_fd_mask=3",
    "-detect_leaks=0",
    "-verbosity=0",
    "-print_final_stats=1",
    f"-artifact_prefix={folder}/",
]
sys.exit(subprocess.call([folder / "decode", *limits, *options, folder / "inputs"], env=os.environ | libraries))
