"""What the tests of writing share."""

import numpy as np
from builders import signal

import tfaudio_data as tad

FORMATS = ["shar", "webdataset", "oggzip", "hdf", "tfrecord", "parquet"]
ODD = [
    "../x",
    "/etc/x",
    "a.b.c",
    "a/b",
    "é ü 😀",
    'it\'s "q" \\',
    " a\tb\r\n",
    "n\0l",
    "\udc80",
    "__a__",
    "._a",
    "",
    "x" * 300,
]


def rows(count=5, length=1600):
    return [
        {"id": f"u{i}", "text": f"text {i}", "speaker": f"s{i % 2}", "sample_rate": 16000}
        | {"waveform": signal(length + 37 * i, seed=i)[:, 0]}
        for i in range(count)
    ]


def write(source, out, format="shar", codec=None, **options):
    return tad.write_shards(source, out, format=format, codec=codec, progress=False, **options)


def read(path, **options):
    return list(tad.open_corpus(path, **options))


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def assert_holds(path, expected, **options):
    found = read(path, **options)
    assert [(u.id, u.text, u.fields.get("speaker")) for u in found] == [
        (row["id"], row["text"], row["speaker"]) for row in expected
    ]
    for utterance, row in zip(found, expected, strict=True):
        assert utterance.sample_rate == row["sample_rate"]
        np.testing.assert_array_equal(utterance.samples(), row["waveform"].reshape(len(row["waveform"]), -1))
