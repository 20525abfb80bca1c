import numpy as np
import pytest
from builders import batches, python, write_manifest

import tfaudio_data as tad

SCRIPT = """
import sys, numpy as np, tfaudio_data as tad
corpus = tad.open_corpus(sys.argv[1])
for _ in range(2):
    pipeline = tad.Pipeline(corpus, speeds=(0.9, 1.0, 1.1), features=tad.LogMel(80), num_buckets=1, cache="decoded")
np.save(sys.argv[2], next(iter(pipeline.epoch(0)))["inputs"])
print(pipeline.decoder, tad.decode_audio(next(iter(corpus.dataset()))["audio"])[0].shape)
"""


@pytest.mark.slow
def test_soundfile_and_stock_ops_take_over_with_one_warning(tmp_path, kernels):
    manifest = write_manifest(tmp_path, range(3000, 9000, 1000), "flac")
    done = python("-c", SCRIPT, manifest, tmp_path / "out.npy", TFAUDIO_DATA_NATIVE="0")
    assert done.stdout == "soundfile (3000, 1)\n", done.stderr
    assert done.stderr.count("slower soundfile decoder") == 1
    pipeline = tad.Pipeline(tad.open_corpus(manifest), speeds=(0.9, 1.0, 1.1), features=tad.LogMel(80), num_buckets=1)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), batches(pipeline)[0]["inputs"], atol=5e-3)
