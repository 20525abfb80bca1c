"""What a batch holds."""

import io
import shutil

import numpy as np
import pytest
import soundfile
import tensorflow as tf
from builders import CODECS, batches, encode, rows_by_id, same_batches, signal, write_manifest, write_rows, write_spans

import tfaudio_data as tad

LENGTHS = [300, 4000, 5000, 6000, 9000, 16000, 17000]


@pytest.fixture
def corpus(tmp_path):
    return tad.open_corpus(write_manifest(tmp_path, LENGTHS))


def test_codecs_rates_and_channels_mix_in_one_corpus(tmp_path, decoder):
    expected = {}
    for codec in CODECS:
        for rate, channels in ((8000, 1), (16000, 3 if codec == "flac" else 1), (48000, 2)):
            hertz = 300 + 100 * len(expected)
            wave = np.sin(2 * np.pi * hertz * np.arange(rate) / rate)[:, None] * np.linspace(0.2, 0.6, channels)
            (tmp_path / f"{codec}{rate}.{codec}").write_bytes(encode(wave, rate, codec))
            expected[f"{codec}{rate}"] = (
                hertz,
                np.linspace(0.2, 0.6, channels).mean(),
                1e-4 if codec in ("wav", "flac") else 0.05,
            )
    rows = rows_by_id(tad.Pipeline(tad.open_corpus(tmp_path), speeds=(0.9, 1.0, 1.1), decoder=decoder))
    assert rows.keys() == expected.keys()
    for name, (hertz, gain, tolerance) in expected.items():
        speed = round(float(rows[name]["speed"]), 3)
        wave = gain * np.sin(2 * np.pi * hertz * speed * np.arange(round(16000 / speed)) / 16000)
        assert len(rows[name]["inputs"]) == len(wave)
        assert np.std((rows[name]["inputs"] - wave)[2000:-2000]) < tolerance, name


def test_waveforms_are_the_stored_samples_padded_with_zeros(corpus, decoder):
    (batch,) = batches(tad.Pipeline(corpus, num_buckets=1, decoder=decoder))
    assert {name: values.dtype.name for name, values in batch.items()} == {
        **dict.fromkeys(["inputs", "speed", "weight"], "float32"),
        "input_lengths": "int32",
        "index": "int64",
    }
    for row, index, length in zip(batch["inputs"], batch["index"], batch["input_lengths"], strict=True):
        assert length == LENGTHS[index]
        np.testing.assert_array_equal(row, np.pad(signal(length, seed=index)[:, 0], (0, 17000 - length)))


@pytest.mark.parametrize("fft_size", [512, 400])
def test_features_are_those_of_the_perturbed_waveform(corpus, decoder, fft_size):
    front_end = tad.LogMel(80, fft_size=fft_size)
    pipeline = tad.Pipeline(corpus, speeds=(0.9, 1.0), features=front_end, num_buckets=2, decoder=decoder)
    for row in rows_by_id(pipeline).values():
        waveform = tad.perturb_speed(signal(LENGTHS[row["index"]], seed=row["index"])[:, 0], float(row["speed"]))
        np.testing.assert_allclose(row["inputs"], front_end(waveform), atol=5e-3)


@pytest.mark.parametrize("codec", ["wav", "flac", "ogg"])
def test_spans_and_the_channel_that_the_corpus_names(tmp_path, decoder, codec):
    data = encode(signal(700_000, 2), codec=codec)
    samples = soundfile.read(io.BytesIO(data), dtype="float32")[0]
    (tmp_path / "long").write_bytes(data)
    spans = [{"offset": 0, "duration": 1.0}, {"offset": 40.5, "duration": 0.35, "channel": 0}, {"offset": 43}]
    corpus = tad.open_corpus(write_rows(tmp_path / "m.json", [{"audio_filepath": "long", **span} for span in spans]))
    rows = rows_by_id(tad.Pipeline(corpus, channel=1, decoder=decoder))
    for name, expected in zip(
        corpus.ids, [samples[:16000, 1], samples[648_000:653_600, 0], samples[688_000:, 1]], strict=True
    ):
        np.testing.assert_allclose(rows[name]["inputs"], expected, atol=2e-6, rtol=0)
    with pytest.raises(tad.CorpusError, match=r'"long@0.0" has 2 channel.*channel=2'):
        tad.Pipeline(corpus, channel=2)


def test_labels_belong_to_their_rows(corpus):
    characters, speakers = tad.Characters.from_corpus(corpus), tad.Classes.from_corpus(corpus, field="speaker")
    rows = rows_by_id(tad.Pipeline(corpus, labels={"labels": characters, "speaker": speakers}, num_buckets=2))
    for i in range(len(LENGTHS)):
        row = rows[f"u{i}"]
        assert row["labels"][: row["label_lengths"]].tolist() == [1 + i % 3] * (1 + i % 4)
        assert not row["labels"][row["label_lengths"] :].any()
        assert (row["speaker"], row["speaker_lengths"]) == (i % 2, 1)


def test_fixed_shapes_gives_one_shape_per_bucket_and_silent_filler(tmp_path, decoder):
    lengths = np.random.default_rng(0).integers(800, 8000, 90)
    corpus = tad.open_corpus(write_spans(tmp_path, lengths, text=["a" * (length // 700) for length in lengths]))
    options = {"features": tad.LogMel(80), "labels": tad.Characters("a"), "speeds": (0.9, 1.1), "decoder": decoder}
    pipeline = tad.Pipeline(corpus, fixed_shapes=True, num_buckets=3, batch_seconds=4, **options)
    all_batches = [batch for epoch in range(3) for batch in batches(pipeline, epoch)]
    assert len({tuple(values.shape for values in batch.values()) for batch in all_batches}) == 3
    assert any((batch["index"] < 0).any() for batch in all_batches)
    for batch in all_batches:
        filler = batch["index"] == -1
        assert (batch["weight"] == ~filler).all()
        assert (batch["input_lengths"][filler] == 1).all()
        np.testing.assert_allclose(batch["inputs"][filler, 0], np.log(1e-10), atol=1e-5)
        assert (batch["labels"].sum(axis=1) == np.where(filler, 0, lengths[batch["index"]] // 700)).all()


def test_filters_say_what_they_removed(corpus):
    with pytest.warns(tad.CorpusWarning) as caught:
        pipeline = tad.Pipeline(corpus, min_seconds=0.25, max_seconds=1.0)
    assert [str(warning.message) for warning in caught if warning.category is tad.CorpusWarning] == [
        "min_seconds=0.25 removed 1 of 7 utterances (0.0 s, 0.5% of the audio).",
        "max_seconds=1 removed 1 of 7 utterances (1.1 s, 29.7% of the audio).",
    ]
    assert sorted(rows_by_id(pipeline)) == ["u1", "u2", "u3", "u4", "u5"]


def test_an_epoch_is_open_to_further_steps_and_outlives_the_cache(corpus, cache_folder):
    dataset = tad.Pipeline(corpus, batch_size=2, num_buckets=1).epoch(0).map(lambda batch: batch["input_lengths"])
    shutil.rmtree(cache_folder)
    assert dataset.cardinality() == 4
    assert sorted(dataset.unbatch().as_numpy_iterator()) == LENGTHS


@pytest.mark.parametrize("device", ["CPU:1", "GPU:0"])
def test_batches_are_prefetched_to_the_device(corpus, device):
    if device == "GPU:0" and not tf.config.list_logical_devices("GPU"):
        pytest.skip("needs a GPU")
    pipeline = tad.Pipeline(corpus, batch_size=2)
    dataset = pipeline.epoch(0, device=device)
    assert len(dataset) == pipeline.steps_per_epoch
    assert all(batch["inputs"].backing_device.endswith(device) for batch in dataset)
    assert same_batches(
        [{name: value.numpy() for name, value in batch.items()} for batch in dataset], batches(pipeline)
    )


@pytest.mark.parametrize("device", ["GPU:9", "/cpu:2", "cuda", "", 0])
def test_a_device_that_does_not_exist_is_an_error(corpus, device):
    with pytest.raises(ValueError, match=r"device must be one of .*CPU:1"):
        tad.Pipeline(corpus).epoch(0, device=device)


@pytest.mark.parametrize(
    "options",
    [
        *({"speeds": value} for value in (1.1, (), (0,), ("fast",))),
        *({"batch_seconds": value} for value in (0, float("nan"), "200")),
        *({name: 0} for name in ("sample_rate", "batch_size", "num_buckets", "threads", "shuffle_shards")),
        *({name: "x"} for name in ("warp", "on_error", "decoder", "cache", "features", "labels", "seed", "shuffle")),
        {"channel": -1},
        {"min_seconds": 2, "max_seconds": 1},
        {"sample_rate": 8000, "features": tad.LogMel(80)},
        {"labels": {"index": tad.Characters("abc")}},
    ],
    ids=" ".join,
)
def test_a_wrong_argument_is_named_at_construction(corpus, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        tad.Pipeline(corpus, **options)
