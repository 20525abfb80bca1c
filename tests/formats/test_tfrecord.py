"""Records that TensorFlow wrote."""

import contextlib
import json

import numpy as np
import pytest
import tensorflow as tf
from builders import clips, signal
from hypothesis import given
from hypothesis import strategies as st
from reading import assert_samples, causes, int16, opened

import tfaudio_data as tad
from tfaudio_data.formats.parsing import example

pytestmark = pytest.mark.filterwarnings("error::tfaudio_data.CorpusWarning")
WAVES = [signal(4000 + 100 * i, seed=i) for i in range(3)]
FILES = list(clips("abc").values())


def serialized(values):
    message = tf.train.Example()
    for name, items in values.items():
        items = items if isinstance(items, list) else [items]
        kind = {bytes: "bytes_list", int: "int64_list", float: "float_list"}[type(items[0])]
        getattr(message.features.feature[name], kind).value.extend(items)
    return message.SerializeToString()


def write(path, rows, compression=""):
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for row in rows:
            writer.write(serialized(row))
    return path


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
@pytest.mark.parametrize(
    "audio",
    [
        lambda i: {"audio": FILES[i]},
        lambda i: {"audio/encoded": FILES[i]},
        lambda i: {"waveform": WAVES[i][:, 0].tolist(), "sample_rate": 16000},
        lambda i: {"audio": tf.io.serialize_tensor(WAVES[i]).numpy(), "sampling_rate": 16000},
        lambda i: {"audio": int16(WAVES[i]).tobytes(), "sr": 16000, "num_samples": len(WAVES[i])},
    ],
)
def test_each_way_to_store_audio_gives_the_same_samples(tmp_path, audio, compression):
    rows = [{"transcript": f"é {i}".encode(), "speaker_id": -i, "tokens": [1, 2**40]} | audio(i) for i in range(3)]
    corpus = tad.open_corpus(write(tmp_path / "a.tfrecord", rows, compression))
    assert (corpus.ids, corpus.texts, corpus.speakers) == (["a-0", "a-1", "a-2"], ["é 0", "é 1", "é 2"], [0, -1, -2])
    assert corpus.field("tokens")[0] == [1, 2**40]
    assert_samples(corpus, WAVES)


def test_tfds_has_unscaled_integers_and_its_rate_beside_them(tmp_path):
    for i in range(2):
        row = {"id": f"u{i}".encode(), "speech": int16(WAVES[i])[:, 0].tolist()}
        write(tmp_path / f"x-train.tfrecord-0000{i}-of-00002", [row])
    with pytest.raises(tad.CorpusError, match="Pass sample_rate="):
        tad.open_corpus(tmp_path)
    (tmp_path / "features.json").write_text(json.dumps({"speech": {"audio": {"sampleRate": "8000"}}}))
    corpus = tad.open_corpus(tmp_path)
    assert (corpus.ids, corpus.sample_rates.tolist()) == (["u0", "u1"], [8000] * 2)
    assert_samples(corpus, WAVES[:2])


def test_a_file_without_a_suffix_is_known_and_a_bad_record_costs_only_itself(tmp_path):
    path = write(tmp_path / "train-00000-of-00001", [{"audio": data, "text": b"some words"} for data in FILES])
    path.write_bytes(path.read_bytes().replace(b"some words", b"same words", 1))
    assert causes(path) == {"": "is damaged: its record fails its checksum"}
    assert_samples(opened(path)[0], WAVES[1:])


ITEMS = [st.binary(max_size=200), st.integers(-(2**63), 2**63 - 1), st.floats(width=32, allow_nan=False)]


@given(st.dictionaries(st.text(max_size=5), st.one_of([st.lists(items, min_size=1) for items in ITEMS]), max_size=4))
def test_an_example_parses_to_what_tensorflow_wrote(values):
    data = serialized(values)
    assert values == {
        name: [data[slice(*each)] for each in feature.ranges]
        if feature.kind == example.BYTES
        else example.numbers(data, feature).tolist()
        for name, feature in example.parse_example(data).items()
    }


@given(st.integers(0, 60), st.binary(max_size=8), st.integers(0, 70))
def test_a_damaged_example_is_refused_or_stays_within_its_bytes(at, junk, size):
    data = serialized({"a": [1, -5, 300], "b": [b"xyz"], "c": [0.5]})
    data = (data[:at] + junk + data[at + len(junk) :])[:size]
    with contextlib.suppress(ValueError):
        for feature in example.parse_example(data).values():
            assert all(0 <= start <= end <= len(data) for start, end in feature.ranges)
            assert feature.kind == example.BYTES or isinstance(example.numbers(data, feature), np.ndarray)
