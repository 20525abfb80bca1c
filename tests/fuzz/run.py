"""Build the fuzzer with clang, write its seeds and run it: run.py FOLDER [LIBFUZZER OPTIONS]."""

import os
import subprocess
import sys
import zlib
from importlib.util import find_spec
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent))
from builders import CODECS, encode, program, signal
from flac_writer import write_flac

folder, options = Path(sys.argv[1]), sys.argv[2:]
kinds = [*CODECS, ("WAV", "PCM_24"), ("WAV", "DOUBLE"), ("WAVEX", "PCM_U8"), ("RF64", "FLOAT"), ("WAV", "ULAW")]
files = [encode(signal(1500, channels), codec=kind) for kind in kinds for channels in (1, 2)]
files += [encode(signal(50_000), 8000, codec) for codec in ("flac", "ogg", "opus", "mp3")]
files += [encode(signal(900), codec=codec) * 2 for codec in ("ogg", "mp3")]
files += [encode(signal(900), codec=(container, "PCM_16")) for container in ("AIFF", "NIST")]
mp3 = encode(signal(9000), codec="mp3")
files.append(mp3[mp3.index(mp3[:2], len(mp3) // 2) :])  # a piece, whose first frames lack their data
for depth, channels in ((8, 3), (16, 1), (16, 2), (24, 2), (32, 2)):
    files.append(write_flac((signal(900, channels).astype(float) * 2 ** (depth - 1)).astype(np.int64), depth))
files += [mp3[700:-50], encode(signal(5000, 2), 44100, "mp3"), encode(signal(3000, 3), 44100, "ogg")]
folder.mkdir(parents=True, exist_ok=True)
media = {
    "a.m4a": [],
    "alac.m4a": ["-c:a", "alac"],
    "a.webm": ["-b:a", "8k"],
    "a.mka": ["-c:a", "libvorbis"],
    "a.oga": [],
}
media |= {"a.aac": [], "celt.opus": ["-application", "lowdelay", "-b:a", "8k", "-page_duration", "200000"]}
outputs = [word for name, extra in media.items() for word in ("-b:a", "16k", *extra, folder / name)]
program("ffmpeg", "-y", "-i", "-", *outputs, stdin=encode(signal(20_000) / 64, 8000))
files += [(folder / name).read_bytes() for name in media]
inputs = [
    head + data
    for data in files
    for head in (b"\0\0\0", b"\x16\x00\x02", b"\x14\x00\xa0", b"\x14\x01\xa0", b"\x04\x00\x48", b"\x14\x04\x30")
]
inputs.append(b"\x08" + len(files[0]).to_bytes(2, "little") + zlib.compress(files[0])[2:-4])
(folder / "inputs").mkdir(exist_ok=True)
for number, data in enumerate(inputs):
    (folder / "inputs" / f"seed{number}").write_bytes(data)

native = Path(__file__).parents[2] / "tfaudio_data"
sources = [
    Path(__file__).with_name("decode.c"),
    *native.glob("audio/native/**/*.c"),
    native / "ops/native/zip_member.c",
]
flags = ["-std=gnu11", "-O1", "-g", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all", "-Wno-psabi"]
flags += ["-DFUZZING", "-DMAX_VALUES=1048576", f"-I{native}/audio/native", f"-I{native}/ops/native"]
subprocess.run(["clang", *flags, "-o", folder / "decode", *sources, "-ldl", "-lm"], check=True)

packages = Path(find_spec("soundfile").origin).parent
libraries = {
    "FUZZ_SNDFILE": str(next(packages.glob("_soundfile_data/libsndfile*.so"))),
    "FUZZ_AVFORMAT": str(next(packages.glob("av.libs/libavformat*"))),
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
