"""For the tests of the readers."""

import importlib
import io
import tarfile
import warnings

import numpy as np
from builders import missing

import tfaudio_data as tad


def peer(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        missing(name)


def opened(paths, **options):
    """The corpus, and the text of its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        corpus = tad.open_corpus(paths, **options)
    return corpus, "\n".join(str(each.message) for each in caught if each.category is tad.CorpusWarning)


def causes(paths, **options):
    return {problem.id: problem.cause for problem in opened(paths, **options)[0].problems}


def copies_in(cache_folder):
    return [file for file in cache_folder.glob("converted*/**/*") if file.is_file() and file.stat().st_size]


def assert_samples(corpus, expected, atol=0):
    assert len(corpus) == len(expected)
    for utterance, samples in zip(corpus, expected, strict=True):
        np.testing.assert_allclose(utterance.samples(), samples, rtol=0, atol=atol, err_msg=utterance.id)


def int16(samples):
    return np.round(samples * 32768).astype(np.int16)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def write_tar(path, members, mode="w"):
    """`members` are pairs of a name and bytes."""
    with tarfile.open(path, mode) as tar:
        for name, content in members:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return path


def write_hdf(path, sequences, *, targets=None, attributes=None, **storage):
    """`sequences` maps ids to arrays, and `targets` names to lists of arrays."""
    import h5py

    streams = [list(sequences.values()), *(arrays for _, arrays in sorted((targets or {}).items()))]
    with h5py.File(path, "w") as file:
        file.attrs.update(attributes or {})
        file.create_dataset("inputs", data=np.concatenate(streams[0], dtype=streams[0][0].dtype), **storage)
        file["seqTags"] = np.array([name.encode() for name in sequences])
        file["seqLengths"] = np.array([[len(array) for array in stream] for stream in streams], np.int32).T
        for name, arrays in (targets or {}).items():
            file[f"targets/data/{name}"] = np.concatenate(arrays)
    return path
