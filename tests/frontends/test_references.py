"""Each front end against the program that defines it. docs/features.md states the tolerances."""

import importlib

import librosa
import numpy as np
import pytest
import soundfile
import tensorflow as tf
from builders import missing, signal

import tfaudio_data as tad
from tfaudio_data.ops.stock_features import for_devices


def peer(name):
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        missing(name)


def librosa_options(waveform, sample_rate=16000, fft_size=512, **_):
    window = round(0.025 * sample_rate)
    padded = np.pad(waveform.astype(float), ((fft_size - window) // 2, (fft_size - window + 1) // 2))
    options = {"n_fft": fft_size, "win_length": window, "hop_length": sample_rate // 100, "center": False}
    return {"y": padded, "sr": sample_rate, **options}


def logmel(waveform, num_bins=80, **options):
    return np.log(librosa.feature.melspectrogram(n_mels=num_bins, **librosa_options(waveform, **options)) + 1e-10).T


def mfcc(waveform, num_bins=13, num_filters=80, **options):
    if "top_db" not in options:
        return librosa.feature.mfcc(n_mfcc=num_bins, n_mels=num_filters, **librosa_options(waveform, **options)).T
    power = librosa.feature.melspectrogram(n_mels=num_filters, **librosa_options(waveform, **options))
    return librosa.feature.mfcc(S=librosa.power_to_db(power, top_db=options["top_db"]), n_mfcc=num_bins).T


def kaldi_fbank(waveform, num_bins=80, sample_rate=16000, waveform_scale=32768, **own):
    kaldi = peer("kaldi_native_fbank")
    options = kaldi.FbankOptions()
    frames, mels = options.frame_opts, options.mel_opts
    frames.dither, frames.samp_freq, frames.snip_edges = 0, sample_rate, own.get("snip_edges", True)
    frames.preemph_coeff, mels.num_bins, mels.high_freq = (
        own.get("preemphasis", 0.97),
        num_bins,
        own.get("max_hertz", 0),
    )
    bank = kaldi.OnlineFbank(options)
    bank.accept_waveform(sample_rate, waveform * waveform_scale)
    bank.input_finished()
    return np.array([bank.get_frame(i) for i in range(bank.num_frames_ready)])


def whisper(waveform, num_bins=80, pad_seconds=0):
    extractor = peer("transformers").WhisperFeatureExtractor(feature_size=num_bins)
    padding = {} if pad_seconds else {"padding": "longest"}
    return extractor(waveform, sampling_rate=16000, **padding)["input_features"][0].T


def returnn_logmel(waveform, num_bins=80, sample_rate=16000, peak_normalization=False, normalize=None):
    per_seq = normalize and "per_seq"
    extractor = peer("returnn.datasets.util.feature_extraction").ExtractAudioFeatures(
        features="log_mel_filterbank",
        num_feature_filters=num_bins,
        peak_normalization=peak_normalization,
        norm_mean=per_seq,
        norm_std_dev=per_seq,
    )
    return extractor.get_audio_features(waveform.astype(float), sample_rate)


def spectrogram(waveform, window_samples=400, hop_samples=160, fft_size=512, power=1, normalize=None):
    values = np.abs(tf.signal.stft(waveform.astype(float), window_samples, hop_samples, fft_size)) ** power
    return (values - values.mean(1)[:, None]) / (values.std(1)[:, None] + 1e-10) if normalize else values


def signal_logmel(waveform):
    matrix = tf.signal.linear_to_mel_weight_matrix(64, 257, 16000, 125, 7500, tf.float64).numpy()
    return np.log(spectrogram(waveform) @ matrix + 0.001)


def hifigan(waveform, window_samples=1024):
    padded = np.pad(waveform.astype(float), 384, "reflect")
    spectrum = librosa.stft(padded, n_fft=1024, hop_length=256, win_length=window_samples, center=False)
    mels = librosa.filters.mel(sr=22050, n_fft=1024, n_mels=80, fmax=8000) @ np.sqrt(np.abs(spectrum) ** 2 + 1e-9)
    return np.log(np.maximum(mels, 1e-5)).T


@pytest.fixture
def every_way(kernels):
    """By the portable and the vector kernels, by stock ops, and by the stock ops that TFLite and ONNX get."""

    def compute(front_end, waveform):
        results = []
        for wide, widest in ((0, 0), (1, 0), (1, 1)):
            kernels.symbols.tfaudio_use_simd(wide)
            kernels.symbols.tfaudio_use_avx512(widest)
            results.append(front_end.batch(waveform[None], [len(waveform)])[0][0])
        results.append(front_end(waveform))
        with for_devices():
            results.append(front_end(waveform))
        return [features.numpy() for features in results]

    yield compute
    kernels.symbols.tfaudio_use_avx512(-1)


# The largest and the mean difference that are allowed.
@pytest.mark.parametrize(
    ("reference", "options", "largest", "mean"),
    [
        (logmel, {}, 5e-4, 3e-6),
        (mfcc, {}, 1e-3, 3e-5),
        (kaldi_fbank, {}, 1.5e-3, 1e-5),
        (whisper, {}, 1e-4, 5e-7),
        (whisper, {"num_bins": 128}, 1e-4, 5e-7),
        (whisper, {"pad_seconds": 30}, 1e-4, 5e-7),
        (returnn_logmel, {}, 2e-5, 3e-7),
        (spectrogram, {}, 5e-5, 3e-7),
        (spectrogram, {"window_samples": 256, "fft_size": 384, "power": 0.5, "normalize": "frame"}, 1e-3, 3e-6),
        (signal_logmel, {}, 2e-4, 2e-6),
        (hifigan, {}, 1e-3, 5e-6),
    ],
)
def test_real_speech_equals_the_reference(shared, every_way, reference, options, largest, mean):
    paths = list(shared.glob("speech/*.flac"))
    assert len(paths) == 3
    for path in paths:
        waveform = soundfile.read(path, dtype="float32")[0]
        expected = reference(waveform, **options)
        for features in every_way(tad.front_end(reference.__name__, **options), waveform):
            assert features.shape == expected.shape
            assert np.abs(features - expected).max() < largest
            assert np.abs(features - expected).mean() < mean


@pytest.mark.parametrize(
    ("reference", "options"),
    [
        # FFT sizes with the factors 2, 3 and 5, one whose half is odd, and one that the kernel lacks.
        *((logmel, {"fft_size": size}) for size in (400, 432, 450, 480, 750, 448)),
        (mfcc, {"num_bins": 20, "num_filters": 40, "sample_rate": 8000, "fft_size": 256}),
        (mfcc, {"top_db": 20}),
        (mfcc, {"top_db": None, "num_bins": 80}),
        (kaldi_fbank, {"snip_edges": False, "waveform_scale": 1, "max_hertz": 7600}),
        (kaldi_fbank, {"num_bins": 23, "sample_rate": 8000, "preemphasis": 0}),
        (kaldi_fbank, {"sample_rate": 22050, "snip_edges": False}),
        (kaldi_fbank, {"sample_rate": 44100, "snip_edges": False}),
        (whisper, {}),
        (signal_logmel, {}),
        (hifigan, {"window_samples": 800}),
        (returnn_logmel, {"num_bins": 40, "peak_normalization": True, "normalize": "utterance"}),
        (returnn_logmel, {"sample_rate": 22050}),
        (returnn_logmel, {"sample_rate": 48000}),
    ],
)
def test_other_settings_and_lengths_equal_the_reference(every_way, reference, options):
    front_end = tad.front_end(reference.__name__, **options)
    for length in (3199, 3200, 3279, 3280):
        waveform = signal(length)[:, 0] * np.linspace(0.1, 0.8, length, dtype=np.float32) + np.float32(0.02)
        expected = reference(waveform, **options)
        assert front_end.num_frames(length) == len(expected)
        for features in every_way(front_end, waveform):
            np.testing.assert_allclose(features, expected, atol=3e-3, rtol=0)


@pytest.mark.filterwarnings("ignore:n_fft")
@pytest.mark.parametrize(
    ("reference", "options", "shortest"),
    [(whisper, {}, 201), (returnn_logmel, {}, 1), (kaldi_fbank, {"snip_edges": False}, 200)],
)
def test_clips_shorter_than_a_window_equal_the_reference_where_it_takes_them(every_way, reference, options, shortest):
    for length in (shortest, 239, 240, 320, 399):
        waveform = signal(length)[:, 0]
        for features in every_way(tad.front_end(reference.__name__, **options), waveform):
            np.testing.assert_allclose(features, reference(waveform, **options), atol=3e-3, rtol=0)
