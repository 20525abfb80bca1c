"""Audio that only `pack` reads: the output of shell commands, and odd MPEG audio."""

import subprocess
import tempfile

import numpy as np

from ..audio import ffmpeg_decoder
from ..audio.containers import identify
from ..audio.limits import CHANGES_FORMAT, MAX_STORED_BYTES, AudioError, check_length, check_samples


def command_output(command: str, folder: str) -> memoryview:
    with (
        tempfile.TemporaryFile() as messages,
        subprocess.Popen(
            command, shell=True, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=messages
        ) as run,
    ):
        assert run.stdout
        blocks, size = [], 0
        while block := run.stdout.read(1 << 20):
            blocks.append(block)
            if (size := size + len(block)) > MAX_STORED_BYTES:
                run.kill()
                raise AudioError(f"comes from the command `{command}`, whose output is over the limit of 2 GiB")
        if run.wait():
            messages.seek(max(0, messages.seek(0, 2) - 300))
            said = messages.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise AudioError(f"comes from the command `{command}`, which exits with {run.returncode} ({said})")
    return memoryview(b"".join(blocks))


def decode_with_ffmpeg(data: memoryview) -> tuple[np.ndarray, int]:
    """MPEG audio whose frames we cannot count, as float32 [samples, channels], and its rate."""
    blocks, layouts, num_values = [], set(), 0
    for block, rate in ffmpeg_decoder.blocks(*identify(data), takes_mpeg=True):
        layouts.add((rate, block.shape[1]))
        if len(layouts) > 1:
            raise AudioError(CHANGES_FORMAT)
        check_samples(block)
        check_length(num_values := num_values + block.size)
        blocks.append(block)
    return np.concatenate(blocks), rate
