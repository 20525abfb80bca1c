"""Each augmentation alone, by what it does to a known signal."""

import numpy as np
import pytest
import scipy.signal
import tensorflow as tf
from builders import signal

import tfaudio_data as tad
from tfaudio_data.augment.pitch_shift import short_ratio
from tfaudio_data.augment.time_stretch import stock_stretch, stretch

RATE = 16000


def tone(hertz, length=8000):
    return np.sin(2 * np.pi * hertz * np.arange(length) / RATE).astype(np.float32)


def hiss(length, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, length).astype(np.float32)


def pitch(waveform):
    return np.abs(np.fft.rfft(waveform * np.hanning(len(waveform)), 1 << 18)).argmax() * RATE / (1 << 18)


def envelope(waveform):
    return np.abs(scipy.signal.hilbert(waveform))[800:-800]


def decibels(waveform):
    return 10 * np.log10(np.sum(np.square(waveform, dtype=np.float64)))


def test_gain_is_uniform_in_decibels_and_comes_with_its_probability():
    gain = tad.Gain(-6, 12, probability=0.75)
    traced = tf.function(lambda key: gain([0.5, -0.25], key), autograph=False)
    outputs = np.array([traced(tf.constant(key)) for key in range(400)])
    np.testing.assert_array_equal(outputs[:, 0], -2 * outputs[:, 1])
    drawn = 20 * np.log10(outputs[outputs[:, 0] != 0.5, 0] * 2)
    assert 270 < len(drawn) < 330
    np.testing.assert_allclose(np.quantile(drawn, [0, 0.25, 0.5, 0.75, 1]), [-6, -1.5, 3, 7.5, 12], atol=1.2)


@pytest.mark.parametrize("speed", [0.93, 1.07])
def test_speed_moves_length_and_pitch_together(speed):
    out = tad.Speed(speed, speed)(tone(1000), 0).numpy()
    assert len(out) == round(8000 / speed)
    np.testing.assert_allclose(out[200:-200], tone(1000 * speed, len(out))[200:-200], atol=1e-4)


@pytest.mark.parametrize(("up", "down"), [(100, 97), (10, 11), (25, 26), (1, 3), (2, 1), (199, 200), (201, 200)])
def test_every_layout_of_the_resampler_equals_the_filter_s_formula(simd, up, down):
    waveform, band = hiss(20011), 0.942 * min(up / down, 1)
    crossings = np.arange(-int(48 / band * up), int(48 / band * up) + 1) * band / up
    weights = band * np.sinc(crossings) * np.i0(8.4 * np.sqrt(1 - (crossings / 48) ** 2)) / np.i0(8.4)
    expected = scipy.signal.resample_poly(waveform.astype(np.float64), up, down, window=weights / up)
    out = tad.resample(waveform, down, up).numpy()
    np.testing.assert_allclose(out, expected[: len(out)], atol=1e-6)


def test_a_rare_ratio_is_right_over_many_periods(simd):
    out = tad.resample(np.sin(0.1 * np.arange(42777 * 6)), 42777, 16000).numpy()
    np.testing.assert_allclose(out[200:-200], np.sin(0.1 * 42777 / 16000 * np.arange(96000))[200:-200], atol=1e-4)


@pytest.mark.parametrize("rate", [0.8, 1.25])
def test_time_stretch_keeps_pitch_and_level_and_moves_events(ops, rate):
    out = tad.TimeStretch(rate, rate)(tone(130), 0).numpy()
    assert len(out) == round(8000 / rate)
    assert pitch(out) == pytest.approx(130, rel=0.003)
    np.testing.assert_allclose(envelope(out), 1, atol=0.04)
    out = tad.TimeStretch(rate, rate)(np.append(0.2 * tone(300, 4000), tone(300, 4000)), 0).numpy()
    assert np.argmax(np.abs(out) > 0.6) == pytest.approx(4000 / rate, abs=0.025 * RATE)


@pytest.mark.parametrize(("size", "length"), [(1, 1), (1, 10), (300, 100), (700, 900), (5000, 4001), (3000, 5120)])
def test_time_stretch_equals_its_stock_twin(simd, size, length):
    waveform, length = tf.constant(hiss(size)), tf.constant(length, tf.int64)
    np.testing.assert_allclose(
        stretch(waveform, length, RATE)[0], stock_stretch(waveform, length, 256, 320)[0], atol=1e-6
    )


@pytest.mark.parametrize("semitones", [-12, -0.5, 3])
def test_pitch_shift_keeps_length_and_level(ops, semitones):
    out = tad.PitchShift(semitones, semitones)(tone(220), 0).numpy()
    assert len(out) == 8000
    assert pitch(out) == pytest.approx(220 * 2 ** (semitones / 12), rel=0.003)
    np.testing.assert_allclose(envelope(out), 1, atol=0.05)


def test_every_pitch_is_met_within_a_cent():
    for tenths in range(-240, 241):
        up, down = short_ratio(2 ** (tenths / 120))
        assert 1200 * np.log2(down / up) == pytest.approx(10 * tenths, abs=1)


@pytest.mark.parametrize("clip_length", [700, 5003, 9000])
def test_noise_is_a_looped_excerpt_at_exactly_the_snr(ops, folder_of, clip_length):
    clip, speech, places = hiss(clip_length), tone(440, 5003), set()
    noise = tad.Noise(folder_of("noise", clip), snr_db=7)
    for key in range(3):
        added = noise(speech, key).numpy() - speech
        assert decibels(speech) - decibels(added) == pytest.approx(7, abs=1e-3)
        looped = np.tile(clip, 9)
        place = scipy.signal.correlate(looped[: clip_length + 5002], added, "valid").argmax()
        excerpt = looped[place : place + 5003]
        np.testing.assert_allclose(added, excerpt * np.linalg.norm(added) / np.linalg.norm(excerpt), atol=1e-5)
        assert clip_length < 5003 or place + 5003 <= clip_length
        places.add(place)
    assert len(places) == (1 if clip_length == 5003 else 3)


def test_noise_draws_every_clip_and_level_and_is_resampled(folder_of):
    noise = tad.Noise(folder_of("noise", tone(500), tone(1000), tone(1500), rate=32000), snr_db=(0, 20))
    added = [noise(tone(100, 2000), key).numpy() - tone(100, 2000) for key in range(30)]
    assert {round(pitch(waveform), -2) for waveform in added} == {1000, 2000, 3000}
    levels = [decibels(tone(100, 2000)) - decibels(waveform) for waveform in added]
    assert 0 <= min(levels) < 4 and 16 < max(levels) <= 20


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_sounds_read_from_disk_equal_those_held_in_memory(folder_of, rate):
    folder = folder_of("noise", hiss(rate), hiss(rate // 20, 1), rate=rate)
    for kind in (tad.Noise, tad.Reverb):
        held, read = kind(folder), kind(folder, memory_bytes=0)
        for key in range(5):
            np.testing.assert_allclose(held(tone(440, 3000), key), read(tone(440, 3000), key), atol=2e-6)


def test_silence_on_either_side_adds_nothing(ops, folder_of):
    silent, loud = folder_of("silent", np.zeros(500)), folder_of("loud", hiss(500))
    for kind in (tad.Noise, tad.Reverb):
        np.testing.assert_array_equal(kind(silent)(tone(440), 0), tone(440))
        np.testing.assert_array_equal(kind(loud)(np.zeros(900), 0), np.zeros(900))


@pytest.mark.parametrize(
    ("length", "taps", "direct"), [(1, 1, 0), (40, 3000, 900), (20011, 513, 512), (70001, 13000, 77)]
)
def test_reverb_is_the_convolution_without_delay_at_the_same_energy(ops, folder_of, length, taps, direct):
    response, speech = hiss(taps) * np.exp(-3 * np.arange(taps) / taps), hiss(length, 1)
    response[direct] = -1
    both_microphones = np.stack([response, hiss(taps, 2)], axis=1)
    expected = scipy.signal.fftconvolve(speech.astype(np.float64), response)[direct : direct + length]
    expected *= np.linalg.norm(speech) / np.linalg.norm(expected)
    np.testing.assert_allclose(tad.Reverb(folder_of("rirs", both_microphones))(speech, 0), expected, atol=2e-6)


def test_crop_takes_any_place_and_repeats_or_keeps_what_is_short():
    ramp, crop = np.arange(20.0), tad.RandomCrop(0.001)
    crops = {tuple(crop(ramp, key).numpy()) for key in range(40)}
    assert crops == {tuple(ramp[start : start + 16]) for start in range(5)}
    np.testing.assert_array_equal(crop(ramp[:7], 0), np.arange(16) % 7)
    np.testing.assert_array_equal(tad.RandomCrop(0.001, short="keep")(ramp[:7], 0), ramp[:7])


def test_spec_augment_hides_one_band_and_one_span_of_every_width(ops):
    features = hiss(50 * 12).reshape(50, 12) + 3
    spec = tad.SpecAugment(frequency_masks=1, max_bins=4, time_masks=1, max_frames=30, max_time_share=0.1)
    traced, bands, spans = tf.function(lambda key: spec(features, key), autograph=False), [], []
    for key in range(200):
        out = traced(tf.constant(key)).numpy()
        hidden = out != features
        np.testing.assert_allclose(out[hidden], features.mean(), rtol=1e-6)
        np.testing.assert_array_equal(hidden, hidden.all(0) | hidden.all(1)[:, None])
        bands.append(np.flatnonzero(hidden.all(0)))
        spans.append(np.flatnonzero(hidden.all(1)))
    for masks, widest, size in ((bands, 4, 12), (spans, 5, 50)):
        assert all((np.diff(mask) == 1).all() for mask in masks)
        assert {len(mask) for mask in masks} == set(range(widest + 1))
        assert set(np.concatenate(masks)) == set(range(size))
    assert set(np.unique(tad.SpecAugment(fill=-1)(np.ones((99, 40)), 0))) == {-1, 1}


def test_time_warp_bends_a_ramp_once_and_keeps_its_ends():
    ramp, spec = np.arange(40.0)[:, None], tad.SpecAugment(frequency_masks=0, time_masks=0, time_warp=5)
    moves = []
    for key in range(25):
        out = spec(ramp, key).numpy()[:, 0]
        assert (out[0], out[-1]) == (0, 39) and (np.abs(np.diff(out, 2)) > 1e-4).sum() <= 1
        moves.append(np.abs(out - ramp[:, 0]).max())
    assert max(moves) == 5
    np.testing.assert_array_equal(spec(ramp[:11], 0), ramp[:11])


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: tad.Speed(1.1, 0.9), "low must not be above high"),
        (lambda: tad.Speed(0.905, 1.1), "multiple of 0.01.*0.905"),
        (lambda: tad.TimeStretch(0, 1), "low.*0"),
        (lambda: tad.Gain(-6, 6, probability=50), "probability.*50"),
        (lambda: tad.PitchShift(-2, 200), "max_semitones.*200"),
        (lambda: tad.Noise("nowhere", snr_db=(1, 2, 3)), r"snr_db.*\(1, 2, 3\)"),
        (lambda: tad.RandomCrop(2, short="zeros"), "short.*'zeros'"),
        (lambda: tad.SpecAugment(fill="zero"), "fill.*'zero'"),
        (lambda: tad.Gain(0, 1)(signal(9, 2), 0), "1-D"),
    ],
)
def test_bad_arguments_are_quoted(make, words):
    with pytest.raises(ValueError, match=words):
        make()
