"""The drivers of s3://, gs:// and hf://. They run only in programs/clouds.py, which has no network but loopback."""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from builders import missing


@pytest.mark.slow
def test_buckets_and_the_hub_read_as_a_disk_does_also_in_the_workers_of_a_service(tmp_path):
    for module in ("s3fs", "gcsfs", "huggingface_hub", "moto", "flask"):
        if not importlib.util.find_spec(module):
            missing(module)
    unshare = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child", "sh", "-c"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "ip link set lo up"], check=False).returncode:
        missing("unshare and ip, and the right to make a network namespace")
    program = Path(__file__).parent / "programs" / "clouds.py"
    command = [*unshare, 'ip link set lo up && "$@"', "sh", sys.executable, program, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=400, check=False)
    assert done.stdout.endswith("done\n"), "".join(
        line for line in done.stderr.splitlines(True) if "HTTP/1.1" not in line
    )
