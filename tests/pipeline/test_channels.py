import numpy as np
import pytest
from builders import batches, encode, rows_by_id, signal

import tfaudio_data as tad


def corpus_of(folder, clips):
    for i, clip in enumerate(clips):
        (folder / f"u{i}.wav").write_bytes(encode(clip))
    return tad.open_corpus(folder)


def test_each_channel_is_what_it_would_be_alone(tmp_path):
    corpus = corpus_of(tmp_path, [signal(5000 + 900 * i, 3, seed=i) for i in range(3)])
    augment = [tad.RandomCrop(0.35, short="keep"), tad.Gain(-6, 6), tad.Noise(corpus), tad.SpecAugment()]
    options = {"speeds": (0.9, 1.1), "augment": augment, "features": tad.LogMel(20)}
    both, alone = (rows_by_id(tad.Pipeline(corpus, channel=channel, **options)) for channel in ([2, 0], 2))
    for name, row in alone.items():
        assert both[name]["inputs"].shape == (*row["inputs"].shape, 2)
        np.testing.assert_array_equal(both[name]["inputs"][..., 0], row["inputs"])
        assert not np.allclose(both[name]["inputs"][..., 1], row["inputs"])


@pytest.mark.slow
def test_channels_share_their_splices(tmp_path):
    first, second = signal(8000, 2).T / 2
    corpus = corpus_of(tmp_path, [np.stack([first, second, first + second], axis=1)] * 2)
    augment = [tad.TimeStretch(0.7, 0.9), tad.PitchShift(1, 3)]
    for batch in batches(tad.Pipeline(corpus, channel="all", augment=augment, labels=tad.Audio())):
        np.testing.assert_allclose(batch["inputs"][..., :2].sum(axis=-1), batch["inputs"][..., 2], atol=2e-4)
        np.testing.assert_array_equal(batch["labels"], batch["inputs"])


def test_an_utterance_with_other_channels_is_named(tmp_path):
    corpus = corpus_of(tmp_path, [signal(500, channels) for channels in (2, 1, 2)])
    for channel in ("all", [0, 1]):
        with pytest.raises(tad.CorpusError, match=r'"u1" has 1 channel\(s\), but'):
            tad.Pipeline(corpus, channel=channel)
    for channel in ("left", [], [0.5], True):
        with pytest.raises(ValueError, match="channel must be"):
            tad.Pipeline(corpus, channel=channel)
