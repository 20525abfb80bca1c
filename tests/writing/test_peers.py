"""The formats' own libraries read what we write."""

import importlib.util
import io
import json

import numpy as np
import pytest
import soundfile
import tensorflow as tf
from builders import missing, python, signal
from writing_cases import rows, write

TEXT = 'l\'été "q" \\ 😀\x7f\u00a0\u2028x'


def peer(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        missing(name)


@pytest.fixture
def source():
    made = [
        row | {"features": np.full((11, 3), i, np.float32), "frame_shift": 0.01} for i, row in enumerate(rows(4, 1700))
    ]
    made[1] |= {"id": "corpus/rec.1/é", "text": TEXT, "speaker": "Zoë", "snr": -1e-5, "clean": True}
    return made


def assert_same(found, source, codec="flac"):
    """`found` has the id, text, speaker and samples of each utterance."""
    assert [each[:3] for each in found] == [(row["id"], row["text"], row["speaker"]) for row in source]
    for (*_, samples), row in zip(found, source, strict=True):
        assert np.squeeze(samples).shape == row["waveform"].shape
        error = np.std(np.squeeze(samples) - row["waveform"])
        assert error < 0.1 if codec in ("ogg", "opus") else error == 0


def decoded(data):
    return soundfile.read(io.BytesIO(data), dtype="float32")[0]


@pytest.mark.parametrize("codec", ["wav", "flac", "ogg", "opus"])
def test_lhotse_reads_shar(tmp_path, source, codec):
    lhotse = peer("lhotse")
    source[2]["waveform"] = signal(1774, 2)
    write(source, tmp_path, "shar", codec, shard_size=3, features="stored")
    cuts = list(lhotse.CutSet.from_shar(in_dir=tmp_path))
    assert_same(
        [(c.id, c.supervisions[0].text, c.supervisions[0].speaker, c.load_audio().T) for c in cuts], source, codec
    )
    np.testing.assert_array_equal(cuts[1].load_features(), source[1]["features"])
    lhotse.validate(cuts[1], read_data=True)


def test_lhotse_reads_an_id_that_is_no_path(tmp_path):
    write([rows(1)[0] | {"id": "../x", "text": None, "speaker": None}], tmp_path)
    (cut,) = peer("lhotse").CutSet.from_shar(in_dir=tmp_path)
    assert (cut.id, json.loads(cut.tfaudio_extras), cut.load_audio().shape) == ("%2E%2E%2Fx", {"id": "../x"}, (1, 1600))


RETURNN = """
import json, sys
from returnn.datasets.basic import get_dataset_class
data = get_dataset_class(sys.argv[1])(**json.loads(sys.argv[2]))
data.initialize()
data.init_seq_order(epoch=1)
data.load_seqs(0, data.num_seqs)
keys = set(data.get_data_keys()) - {"raw"}
rows = [{key: data.get_data(i, key).tolist() for key in keys} | {"id": data.get_tag(i)} for i in range(data.num_seqs)]
for row, listed in zip(rows, getattr(data, "_data", ())):
    row["speaker_name"] = list(listed["speaker_name"].encode())
print(json.dumps(rows))
"""


def read_by_returnn(kind, **options):
    """In a process of its own, as RETURNN turns TensorFlow's eager execution off."""
    if not importlib.util.find_spec("returnn"):
        missing("returnn")
    done = python("-c", RETURNN, kind, json.dumps(options, default=str))
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout.splitlines()[-1])
    return [(row["id"], bytes(row["orth"]).decode(), bytes(row["speaker_name"]).decode()) for row in found], found


@pytest.mark.parametrize("codec", ["ogg", "wav"])
def test_returnn_reads_oggzip(tmp_path, source, codec):
    shards = write(source, tmp_path, "oggzip", codec, shard_size=3, features="stored")
    audio = {"features": "raw", "peak_normalization": False}
    strings, found = read_by_returnn("OggZipDataset", path=shards, audio=audio, targets=None)
    assert_same([(*each, np.array(row["data"])) for each, row in zip(strings, found, strict=True)], source, codec)


@pytest.mark.parametrize("codec", ["wav", "flac"])
def test_returnn_reads_hdf(tmp_path, source, codec):
    shards = write(source, tmp_path, "hdf", codec, shard_size=3, features="stored")
    strings, found = read_by_returnn("HDFDataset", files=shards)
    audio = [np.array(row["data"]) / 32768 if codec == "wav" else decoded(np.uint8(row["data"])) for row in found]
    assert_same([(*each, samples) for each, samples in zip(strings, audio, strict=True)], source)
    np.testing.assert_array_equal(found[3]["features"], source[3]["features"])


def test_webdataset_reads_tars(tmp_path, source):
    source[2]["id"], source[3]["id"] = "a.1", "a.2"
    shards = write(source, tmp_path, "webdataset", shard_size=4, features="stored")
    samples = list(peer("webdataset").WebDataset(list(map(str, shards)), shardshuffle=False).decode())
    assert_same([(s["json"]["id"], s["txt"], s["json"]["speaker"], decoded(s["flac"])) for s in samples], source)
    assert [sample["__key__"] for sample in samples[:2]] == ["u0", "corpus/rec.1/é"]
    np.testing.assert_array_equal(samples[2]["features.npy"], source[2]["features"])


def test_datasets_reads_parquet(tmp_path, source, monkeypatch):
    for name, value in {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "HF_HOME": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    datasets = peer("datasets")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    shards = write(source, tmp_path / "out", "parquet", shard_size=3, features="stored")
    table = datasets.Dataset.from_parquet(list(map(str, shards)), cache_dir=str(tmp_path / "cache"))
    assert isinstance(table.features["audio"], datasets.Audio)
    table = table.cast_column("audio", datasets.Audio(decode=False))  # its decoder is a package of its own
    assert_same([(row["id"], row["text"], row["speaker"], decoded(row["audio"]["bytes"])) for row in table], source)
    np.testing.assert_array_equal(np.load(io.BytesIO(table[3]["features"])), source[3]["features"])


def test_tensorflow_reads_tfrecords(tmp_path, source):
    shards = write(source, tmp_path, "tfrecord", shard_size=3, features="stored")
    kinds = dict.fromkeys(("id", "text", "speaker", "audio"), tf.string) | {
        "num_samples": tf.int64,
        "frame_shift": tf.float32,
    }
    schema = {name: tf.io.FixedLenFeature([], kind) for name, kind in kinds.items()}
    records = [tf.io.parse_single_example(record, schema) for record in tf.data.TFRecordDataset(list(map(str, shards)))]
    found = [
        (*(r[key].numpy().decode() for key in ("id", "text", "speaker")), decoded(r["audio"].numpy())) for r in records
    ]
    assert_same(found, source)
    assert (records[0]["num_samples"], records[0]["frame_shift"]) == (1700, 0.01)
