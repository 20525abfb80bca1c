"""Samples in 32-bit integers, in each format that can hold them."""

import numpy as np
import pytest
import tensorflow as tf
from builders import signal
from reading import assert_samples, npy, opened, peer, write_hdf, write_tar

import tfaudio_data as tad

WAVES = [signal(900), signal(900) / 512]


def written(path, arrays):
    if path.suffix == ".hdf":
        write_hdf(path, {f"u{i}": array for i, array in enumerate(arrays)})
    elif path.suffix == ".parquet":
        rows = [{"audio": {"array": array[:, 0].tolist()}} for array in arrays]
        peer("pyarrow.parquet").write_table(peer("pyarrow").Table.from_pylist(rows), path)
    elif path.suffix == ".tfrecord":
        with tf.io.TFRecordWriter(str(path)) as writer:
            for array in arrays:
                audio = {"bytes_list": {"value": [tf.io.serialize_tensor(array).numpy()]}}
                writer.write(tf.train.Example(features={"feature": {"audio": audio}}).SerializeToString())
    else:
        members = [(f"u{i}.audio.npy", npy(array)) for i, array in enumerate(arrays)]
        write_tar(path, members, "w:gz" if path.suffix == ".tgz" else "w")
    return path


@pytest.mark.parametrize("suffix", ["hdf", "tar", "tgz", "parquet", "tfrecord"])
@pytest.mark.parametrize("bits", [16, 24, 32])
def test_loud_and_quiet_utterances_have_one_true_scale(tmp_path, suffix, bits):
    path = written(
        tmp_path / f"a.{suffix}", [np.round(wave * 2 ** (bits - 1)).astype(np.int32) for wave in WAVES[::-1]]
    )
    if bits == 24:
        for stated, told in ((None, "sample_bits=24 or 32"), (16, "over 16 bits")):
            with pytest.raises(tad.CorpusError, match=told):
                tad.open_corpus(path, sample_rate=16000, sample_bits=stated)
    corpus = tad.open_corpus(path, sample_rate=16000, sample_bits=24 if bits == 24 else None)
    assert_samples(corpus, WAVES[::-1], atol=2.0**-bits)


def test_a_file_that_is_all_but_silent_does_not_pass_for_16_bits(tmp_path):
    waves = [WAVES[0], WAVES[0] / 2**17]
    paths = [written(tmp_path / f"{i}.tar", [np.round(wave * 2**31).astype(np.int32)]) for i, wave in enumerate(waves)]
    with pytest.raises(tad.CorpusError, match="sample_bits=32"):
        tad.open_corpus(paths, sample_rate=16000)
    assert_samples(opened(paths, sample_rate=16000, sample_bits=32)[0], waves, atol=1e-9)
