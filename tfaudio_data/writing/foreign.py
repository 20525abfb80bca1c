"""Audio that only `pack` reads: whatever FFmpeg decodes, and the output of shell commands."""

import io
import subprocess
import tempfile

import numpy as np

from ..audio.limits import MAX_STORED_BYTES, AudioError, check_format, check_length

_STATES_LENGTH = ("mov", "matroska")  # for other containers FFmpeg guesses it from the bit rate
_SLACK_SECONDS = 0.2  # a stated length may count the codec's delay and padding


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
    """The first audio stream, as float32 [samples, channels], and its rate."""
    import av

    blocks, layouts, num_values = [], set(), 0
    try:
        # With no protocol allowed, a playlist cannot make FFmpeg open other files or hosts.
        with av.open(io.BytesIO(data), "r", options={"protocol_whitelist": "none"}, metadata_errors="ignore") as file:
            if not file.streams.audio:
                raise AudioError("is not audio: FFmpeg finds no audio stream in it")
            stream, as_float = file.streams.audio[0], av.AudioResampler(format="flt")
            for frame in file.decode(stream):
                layouts.add((frame.sample_rate, len(frame.layout.channels)))
                if len(layouts) > 1:
                    raise AudioError("changes its rate or its channels midway")
                blocks += [converted.to_ndarray().ravel() for converted in as_float.resample(frame)]
                check_length(num_values := num_values + frame.samples * len(frame.layout.channels))
            stated = float((stream.duration or 0) * (stream.time_base or 0))
            if not stated and len(file.streams) == 1:
                stated = (file.duration or 0) / av.time_base - float((stream.start_time or 0) * (stream.time_base or 0))
            stated *= file.format.name.startswith(_STATES_LENGTH)
    except av.FFmpegError as error:
        raise AudioError(f"is damaged, or not audio that FFmpeg reads ({error.strerror})") from None
    if not num_values:
        raise AudioError("holds no samples")
    ((rate, channels),) = layouts
    check_format(rate, channels)
    samples = np.concatenate(blocks).reshape(-1, channels)
    if stated > len(samples) / rate + _SLACK_SECONDS:
        raise AudioError(f"is cut short: it ends after {len(samples) / rate:.2f} s, but its header says {stated:.2f} s")
    if not np.isfinite(samples).all():
        raise AudioError("holds samples that are NaN or infinite")
    return samples, rate
