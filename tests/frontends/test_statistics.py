import json

import numpy as np
import pytest
import soundfile
from builders import signal, write_manifest

import tfaudio_data as tad
from tfaudio_data.cli import main

LENGTHS = [300, 2000, 4000, 9000, 16000]


def both_ways(front_end, waveform):
    return front_end(waveform).numpy(), front_end.batch([waveform], [len(waveform)])[0][0].numpy()


def all_frames(front_end, numbers):
    return np.concatenate([both_ways(front_end, signal(LENGTHS[i], seed=i)[:, 0])[1] for i in numbers], dtype=float)


@pytest.mark.parametrize("name", ["logmel", "mfcc", "whisper"])
@pytest.mark.parametrize("variance", [True, False])
def test_normalisation_follows_its_formula(simd, name, variance):
    waveform = signal(8000)[:, 0] * np.linspace(0.1, 1, 8000, dtype=np.float32)
    plain = both_ways(tad.front_end(name), waveform)[1].astype(float)
    given = tad.Statistics(*np.random.default_rng(0).uniform(0.5, 3, (2, plain.shape[1])))
    for normalize, mean, std in (("utterance", plain.mean(0), plain.std(0)), (given, given.mean, given.std)):
        for features in both_ways(tad.front_end(name, normalize=normalize, normalize_variance=variance), waveform):
            np.testing.assert_allclose(features, (plain - mean) / (std if variance else 1), atol=2e-3)


def test_the_command_s_statistics_standardise_the_corpus(tmp_path, capsys):
    manifest, out = write_manifest(tmp_path, LENGTHS), tmp_path / "new" / "stats.json"
    options = ["--features", "kaldi_fbank", "--num-bins", "23", "--set", "snip-edges=False"]
    assert main(["stats", str(manifest), "-o", str(out), *options]) == 0
    frames, stored = all_frames(tad.KaldiFbank(23, snip_edges=False), range(5)), json.loads(out.read_text())
    assert f"{len(frames)} frames of 23 bins" in capsys.readouterr().out
    np.testing.assert_allclose([stored["mean"], stored["std"]], [frames.mean(0), frames.std(0)], rtol=1e-9)

    normalised = tad.KaldiFbank(23, snip_edges=False, normalize=out)
    assert tad.front_end(out).get_config() == normalised.get_config()
    out.unlink()  # the config holds the numbers, not the path
    frames = all_frames(tad.front_end(normalised.get_config()), range(5))
    np.testing.assert_allclose([frames.mean(0), frames.std(0) - 1], 0, atol=1e-5)


def test_padding_filler_and_failed_rows_do_not_count(tmp_path):
    corpus = tad.open_corpus(write_manifest(tmp_path, LENGTHS))
    (tmp_path / "u2.wav").unlink()
    options = {"fixed_shapes": True, "batch_seconds": 2, "num_buckets": 2, "on_error": "skip"}
    statistics = tad.Statistics.from_pipeline(tad.Pipeline(corpus, features=tad.LogMel(10), **options))
    frames = all_frames(tad.LogMel(10), (0, 1, 3, 4))
    assert statistics.num_frames == len(frames)
    np.testing.assert_allclose([statistics.mean, statistics.std], [frames.mean(0), frames.std(0)], rtol=1e-9)


@pytest.mark.parametrize("part", ["rank", "sub_epochs", "mixture", "masks"])
def test_each_utterance_counts_once_and_without_masks(tmp_path, part):
    corpus = tad.open_corpus(write_manifest(tmp_path, LENGTHS))
    options = {
        "rank": {"rank": 1, "num_ranks": 2},
        "sub_epochs": {"sub_epochs": 2},
        "masks": {"augment": [tad.SpecAugment()]},
    }.get(part, {})
    if part == "mixture":
        corpus = tad.mix([corpus.filter(max_seconds=0.2), corpus.filter(min_seconds=0.2)], weights=[5, 1])
    statistics = tad.Statistics.from_pipeline(tad.Pipeline(corpus, features=tad.LogMel(40), **options))
    frames = all_frames(tad.LogMel(40), range(5))
    assert statistics.num_frames == len(frames)
    np.testing.assert_allclose([statistics.mean, statistics.std], [frames.mean(0), frames.std(0)], rtol=1e-9)


def test_the_frames_of_all_channels_count(tmp_path):
    soundfile.write(tmp_path / "a.wav", stereo := signal(4000, 2) * np.float32([1, 0.1]), 16000, "FLOAT")
    statistics = tad.Statistics.from_pipeline(tad.Pipeline(tad.open_corpus(tmp_path), features="logmel", channel="all"))
    frames = np.concatenate(tad.LogMel().batch(stereo.T, [4000] * 2)[0], dtype=float)
    np.testing.assert_allclose([statistics.mean, statistics.std], [frames.mean(0), frames.std(0)], atol=1e-5)


def test_statistics_of_other_features_are_refused():
    statistics = tad.Statistics([0] * 80, [1] * 80, front_end=tad.LogMel(80).get_config())
    with pytest.raises(ValueError, match=r"name='logmel'.*name='kaldi_fbank'"):
        tad.KaldiFbank(80, normalize=statistics)
    with pytest.raises(ValueError, match=r"floor=1e-10.*floor=1e-05"):
        tad.LogMel(80, floor=1e-5, normalize=statistics)
    with pytest.raises(ValueError, match=r"num_bins=2.*num_bins=80"):
        tad.LogMel(80, normalize=tad.Statistics([0, 0], [1, 1]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.5 0.25", "not valid JSON"),
        ("[1, 2]", "one JSON object"),
        ('{"mean": [1]}', "std must be a list"),
        ('{"mean": [NaN], "std": [1]}', "mean must be a list of finite"),
        ('{"mean": [1, 2], "std": [1]}', "one length"),
        ('{"mean": [1], "std": [-1]}', "negative"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, text, message):
    (tmp_path / "stats.json").write_text(text)
    with pytest.raises(ValueError, match=f"stats.json.*{message}"):
        tad.LogMel(1, normalize=tmp_path / "stats.json")
