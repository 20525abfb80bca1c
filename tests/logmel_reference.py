"""Log-mel features, computed without the package's help."""

import librosa
import numpy as np


def by_librosa(waveform, bins=80, rate=16000, window=400, hop=160, fft=512, **options):
    padded = np.pad(waveform.astype(float), ((fft - window) // 2, (fft - window + 1) // 2))
    power = librosa.feature.melspectrogram(
        y=padded, sr=rate, n_fft=fft, win_length=window, hop_length=hop, center=False, n_mels=bins, **options
    )
    return np.log(power + 1e-10).T
