"""Every timed target stays with its audio. The truth is read from the delivered samples."""

import numpy as np
import pytest
from builders import batches, rows_by_id, signal
from hypothesis import example, given, settings
from hypothesis import strategies as st

import tfaudio_data as tad

RATE, HOP = 16000, 0.01
PITCHES = {"high": 3000, "low": 500}
CHANGES = {
    "speed": tad.Speed(0.8, 1.25),
    "stretch": tad.TimeStretch(0.8, 1.25, probability=0.8),
    "pitch": tad.PitchShift(-3, 3, probability=0.8),
    "shift": tad.TimeShift(0.4),
    "gain": tad.Gain(-6, 6),
    "crop": tad.RandomCrop(2.0),
    "loop": tad.RandomCrop(4.0),
    "pad": tad.RandomCrop(3.0, short="pad", probability=0.7),
    "keep": tad.RandomCrop(2.5, short="keep"),
    "centre": tad.CenterCrop(2.2),
    "fixed": tad.FixedLength(2.6),
}
chains = st.lists(st.sampled_from(list(CHANGES)), min_size=1, max_size=3)


def bursts(number, rate):
    """Tones with silence between them: the samples, the events, and a label for each hop."""
    rng, events, start = np.random.default_rng(number), [], 0.1
    seconds = 2.0 + 0.5 * number
    time, states = np.arange(round(seconds * rate)) / rate, np.zeros(round(seconds / HOP), int)
    samples = np.zeros(len(time))
    while (end := round(start + rng.integers(50, 90) * HOP, 2)) < seconds:
        label = int(rng.integers(2))
        name = list(PITCHES)[label]
        samples += 0.3 * np.sin(2 * np.pi * PITCHES[name] * time) * (time >= start) * (time < end)
        states[round(start / HOP) : round(end / HOP)] = label + 1
        events.append((start, end, name))
        start = round(end + rng.integers(15, 40) * HOP, 2)
    return samples, events, states.tolist()


@pytest.fixture
def tones(folder_of):
    samples, events, states = zip(*(bursts(number, 22050) for number in range(5)), strict=True)
    return tad.open_corpus(folder_of("tones", samples, 22050)).with_fields(events=events, states=states)


def heard(waveform, seconds):
    """[times, 2]: whether each tone sounds, from the 2 ms around each time."""
    places = np.round(seconds * RATE).astype(int)[:, None] + np.arange(32)
    windows = np.pad(waveform, (16, 1000))[places]
    power = (windows**2).mean(axis=1)
    is_high = (np.diff(windows) ** 2).mean(axis=1) > 0.35 * power
    is_loud = power > 0.25 * np.abs(waveform).max() ** 2 / 2 * 0.8
    return np.stack([is_loud & is_high, is_loud & ~is_high], axis=1)


def overlap(pairs):
    truth, labels = (np.concatenate(each) for each in zip(*pairs, strict=True))
    return (truth & labels).sum() / (truth | labels).sum()


def test_frame_labels_tags_and_alignments_agree_with_the_delivered_audio(tones, path):
    labels = {
        "frames": tad.FrameLabels.from_corpus(tones, HOP),
        "states": tad.Integers(3, field="states", hop_seconds=HOP),
        "tags": tad.MultiHot.from_corpus(tones, field="events"),
    }

    @settings(max_examples=2)
    @given(chains, st.sampled_from([(0.9, 1.1), (1.0,)]))
    @example(["speed", "loop", "shift", "stretch", "centre"], (0.9, 1.1))
    @example(["pad", "pitch", "speed", "crop"], (1.0,))
    def check(names, speeds):
        augment = [CHANGES[name] for name in names]
        frames, states = [], []
        for row in rows_by_id(tad.Pipeline(tones, speeds=speeds, augment=augment, labels=labels, **path)).values():
            count = int(np.ceil(len(row["inputs"]) / (HOP * RATE) - 0.5))
            assert row["frames_lengths"] == row["states_lengths"] == count
            assert not row["frames"][count:].any() and not row["states"][count:].any()
            truth = heard(row["inputs"], (np.arange(count) + 0.5) * HOP)
            frames.append((truth, row["frames"][:count] > 0))
            states.append((truth, row["states"][:count, None] == [1, 2]))
            # A sliver of an event may be too short to hear.
            assert (row["tags"] >= (truth.sum(axis=0) > 2)).all()
            assert (row["tags"] >= row["frames"].max(axis=0)).all()
        assert overlap(frames) >= 0.98 and overlap(states) >= 0.98

    check()


def test_tags_from_events_are_only_those_that_the_crop_keeps(folder_of):
    ramp = np.arange(4 * RATE) / (4 * RATE)
    events = [(second, second + 1, str(second)) for second in range(4)] + [(2.5, 2.5, "9")]
    corpus = tad.open_corpus(folder_of("ramps", [ramp] * 12)).with_fields(events=[events] * 12)
    tags = tad.MultiHot.from_corpus(corpus, field="events")
    augment = [tad.RandomCrop(6.0), tad.RandomCrop(1.2), tad.TimeShift(0.3)]
    for row in rows_by_id(tad.Pipeline(corpus, augment=augment, labels=tags)).values():
        places = np.round(row["inputs"][row["inputs"] > 0] * 4 * RATE).astype(int)
        assert tags.decode(row["labels"]) == [*map(str, np.unique(places // RATE)), *["9"] * (40000 in places)]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["kaldi_fbank", tad.WhisperLogMel(pad_seconds=6)], ids=["kaldi", "whisper"])
def test_without_a_hop_each_frame_of_the_features_has_its_labels(tones, name):
    pipeline = tad.Pipeline(tones, features=name, speeds=[1.1], labels=tad.FrameLabels(["high", "low"]))
    plain = rows_by_id(tad.Pipeline(tones, speeds=[1.1]))
    pairs = []
    for key, row in rows_by_id(pipeline).items():
        assert row["label_lengths"] == row["input_lengths"]
        centres, waveform = pipeline.features.frame_seconds(row["input_lengths"]).numpy(), plain[key]["inputs"]
        pairs.append((heard(np.pad(waveform, (0, 6 * RATE)), centres), row["labels"][: len(centres)] > 0))
    assert overlap(pairs) >= 0.99
    assert all(batch["labels"].shape[1] == batch["inputs"].shape[1] for batch in batches(pipeline))


def test_a_mixture_stays_the_sum_of_its_sources(folder_of, path):
    first, second = ([signal(30000 + 6000 * i, seed=seed + i)[:, 0] for i in range(4)] for seed in (0, 10))
    mixtures = folder_of("mix", [a + b for a, b in zip(first, second, strict=True)])
    corpus = tad.open_corpus(mixtures, join={"a": folder_of("a", first), "b": folder_of("b", second)})
    labels = {"a": tad.Audio("a"), "b": tad.Audio("b")}
    before, after = (
        [CHANGES[name] for name in names] for names in (("gain", "crop", "stretch", "shift"), ("pitch", "fixed"))
    )
    augment = [*before, tad.Mixup(2.0), *after]
    for batch in batches(tad.Pipeline(corpus, speeds=(0.9, 1.1), augment=augment, labels=labels, **path)):
        assert np.abs(batch["a"]).max() > 0.1
        np.testing.assert_allclose(batch["a"] + batch["b"], batch["inputs"], atol=1e-5)
        np.testing.assert_array_equal(batch["a_lengths"], batch["input_lengths"])
