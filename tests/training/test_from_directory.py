import keras
import numpy as np
import pytest
import soundfile
import tensorflow as tf
from builders import encode, signal

import tfaudio_data as tad

FILES = [f"{name}/{i}.wav" for name, count in (("yes", 12), ("no", 9)) for i in range(count)]
FILES += ["no/more/a.WAV", "no-x.wav", ".hidden/a.wav"]


def write(folder, channels=1):
    for number, name in enumerate(FILES):
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_bytes(encode(signal(300 + 17 * (number * 5 % 24), channels, number), 8000))
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write(tmp_path_factory.mktemp("clips"))


def elements(dataset):
    def plain(tensor):
        return tensor.to_list() if isinstance(tensor, tf.RaggedTensor) else tensor.numpy().tolist()

    return [[*map(plain, element if isinstance(element, tuple) else [element])] for element in dataset]


def rows(dataset):
    return [row for batch in elements(dataset) for row in zip(*batch, strict=True)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 5},
        {"label_mode": "categorical", "class_names": ["yes", "no"], "output_sequence_length": 500},
        {"label_mode": "binary", "batch_size": None, "validation_split": 0.3, "subset": "validation"},
        {"labels": [0, 3, 3] * 8, "batch_size": 7, "ragged": True},
        {"labels": None, "batch_size": None, "ragged": True},
        {"label_mode": None, "batch_size": None, "output_sequence_length": 333},
    ],
)
def test_it_gives_what_keras_gives(folder, options):
    ours, theirs = (
        module.audio_dataset_from_directory(folder, shuffle=False, **options) for module in (tad, keras.utils)
    )
    assert (ours.class_names, len(ours), ours.element_spec) == (theirs.class_names, len(theirs), theirs.element_spec)
    assert elements(ours) == elements(theirs)


def test_links_are_followed_only_if_asked(tmp_path):
    (write(tmp_path) / "yes/linked").symlink_to(tmp_path / "no/more")
    sizes = [len(tad.audio_dataset_from_directory(tmp_path, batch_size=1, follow_links=each)) for each in (False, True)]
    assert sizes == [22, 23]


def test_a_seed_gives_keras_s_split_in_a_new_order_each_epoch_and_with_all_channels(tmp_path):
    options = {"batch_size": 4, "output_sequence_length": 400, "validation_split": 0.25, "subset": "both", "seed": 7}
    write(tmp_path, channels=2)
    ours, theirs = (module.audio_dataset_from_directory(tmp_path, **options) for module in (tad, keras.utils))
    first, second = rows(ours[0]), rows(ours[0])
    assert first != second
    assert sorted(first) == sorted(second) == sorted(rows(theirs[0]))
    assert [[len(labels) for _, labels in ours[0]] for _ in range(4)] == [[4, 4, 4, 4, 1]] * 4
    assert elements(ours[1]) == elements(ours[1]) == elements(theirs[1])


def test_it_reads_other_codecs_and_resamples_but_mixes_no_rates(tmp_path):
    for name, rate in {"a/low.flac": 8000, "b/high.wav": 22050}.items():
        (tmp_path / name).parent.mkdir()
        soundfile.write(tmp_path / name, 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate), rate)
    with pytest.raises(ValueError, match=r"\[8000, 22050\].*Pass sampling_rate"):
        tad.audio_dataset_from_directory(tmp_path)
    ((audio, labels),) = tad.audio_dataset_from_directory(tmp_path, sampling_rate=16000, shuffle=False)
    assert (audio.shape, labels.numpy().tolist()) == ((2, 16000, 1), [0, 1])
    tone = 0.5 * np.sin(2 * np.pi * 440 * np.arange(16000) / 16000)
    np.testing.assert_allclose(audio[:, 500:-500, 0], [tone[500:-500]] * 2, atol=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"class_names": ["maybe"]},
        {"labels": [0, 1]},
        {"labels": None, "class_names": ["yes"]},
        {"label_mode": "sparse"},
        {"label_mode": "binary", "class_names": ["yes"]},
        {"ragged": True, "output_sequence_length": 5},
        {"sampling_rate": 0},
        {"subset": "training"},
        {"subset": "training", "validation_split": 0.2},
        {"subset": "both", "validation_split": 0.01, "seed": 0},
    ],
)
def test_it_refuses_what_keras_refuses(folder, options):
    for module in (tad, keras.utils):
        with pytest.raises(ValueError):
            module.audio_dataset_from_directory(folder, **options)
