"""Augment with librosa, and show what it did to the first batch: augment_with_librosa.py CORPUS."""

import argparse

import librosa

import tfaudio_data as tad


def tilt(waveform, sample_rate, rng):
    """Makes the voice brighter or duller. The length stays, so the function goes into `augment` as it is."""
    return librosa.effects.preemphasis(waveform, coef=rng.uniform(-0.5, 0.9))


def stretch(waveform, sample_rate, rng, num_samples):
    """Changes the tempo with librosa's phase vocoder, to the length that the pipeline has drawn and planned for."""
    return librosa.effects.time_stretch(waveform, rate=len(waveform) / num_samples, n_fft=512)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus")
parser.add_argument("--workers", type=int, default=2, help="processes for the stretch; 0 runs it in threads")
args = parser.parse_args()

corpus = tad.open_corpus(args.corpus)
augment = [
    tilt,
    tad.PythonAugmentation(stretch, length=[0.8, 1.25], probability=0.7, workers=args.workers),
    tad.SpecAugment(),
]
train = tad.Pipeline(corpus, augment=augment, features=tad.LogMel(80), batch_size=8)

batch = next(train.epoch(0).as_numpy_iterator())
for row, frames in zip(batch["index"], batch["input_lengths"], strict=True):
    print(f"{corpus.ids[row]}: {corpus.durations[row]:.2f} s became {frames} frames")
