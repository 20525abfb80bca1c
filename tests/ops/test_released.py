"""The native ops, called as saved graphs call them. Users hold such graphs: add cases, but change none."""

import librosa
import numpy as np
import scipy.signal
from builders import encode, signal
from logmel_reference import by_librosa

FILTER = np.array([48, 0.942, 8.4])
WINDOW = scipy.signal.get_window("hann", 400).astype(np.float32)
MELS = librosa.filters.mel(sr=16000, n_fft=512, n_mels=16)
SIZES = [160, 512, 16, 400, 0, 0, 0, 0, 0, 0]
FRONT_END = (WINDOW, MELS, [], [1e-10, 0, -np.inf, np.inf, 0], SIZES)
SAMPLES = signal(3000, 2)
ROWS = [SAMPLES[:, 1], SAMPLES[500:1700].mean(axis=1)]


def assert_padded(batch, rows, atol=0):
    for actual, expected in zip(batch.numpy(), rows, strict=True):
        np.testing.assert_allclose(actual[: len(expected)], expected, rtol=0, atol=atol)
        assert not actual[len(expected) :].any()


def test_loading(kernels, tmp_path):
    data, path = encode(SAMPLES, 16000, "flac"), tmp_path / "shard"
    path.write_bytes(b"ahead" + data + b"behind")
    place = [5, len(data), 0, -1, path.stat().st_size, path.stat().st_mtime_ns]
    records = [
        [*place, -1, 3000, 16000, 2, 1, 1, 1, 3000, -1, 7, 0],
        [*place, 500, 1200, 16000, 2, -1, 1, 1, 1200, -1, 7, 0],
    ]
    for front_end, rows, atol in (
        (([], [], [], [], [0]), ROWS, 0),
        (FRONT_END, [by_librosa(row, 16) for row in ROWS], 1e-3),
    ):
        batch, errors = kernels.ops.tfaudio_load_features([str(path)] * 2, records, 3000, FILTER, "", *front_end)
        assert errors.numpy().tolist() == [b"", b""]
        assert_padded(batch, rows, atol)


def test_features(kernels):
    batch = kernels.ops.tfaudio_features(SAMPLES.T, [3000, 1000], *FRONT_END)
    assert_padded(batch, [by_librosa(SAMPLES[:, 0], 16), by_librosa(SAMPLES[:1000, 1], 16)], 1e-3)


def test_decoding(kernels):
    waveform, rate = kernels.ops.tfaudio_decode(encode(SAMPLES, 22050))
    np.testing.assert_array_equal(waveform, SAMPLES)
    assert rate == 22050


def test_resampling(kernels):
    halved = kernels.ops.tfaudio_resample(np.sin(0.1 * np.arange(2000), dtype=np.float32), [1, 2, 1000], FILTER)
    np.testing.assert_allclose(halved[100:900], np.sin(0.2 * np.arange(100, 900)), atol=1e-4)
