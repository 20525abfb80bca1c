"""The code in the manual, and the files and names that it takes for granted."""

import re
import shlex
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from builders import ROOT
from corpus import usual_layouts
from formats import layouts

import tfaudio_data as tad
from tfaudio_data import testing

PAGES = [ROOT / "README.md", ROOT / "graphs/README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page):
    """Language and code. The code starts with as many empty lines as precede it, so that tracebacks point at it."""
    text = page.read_text()
    for found in re.finditer(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        yield found[1], "\n" * text.count("\n", 0, found.start(2)) + found[2]


def commands(code):
    return [words for line in code.replace("\\\n", "").splitlines() if (words := shlex.split(line, comments=True))]


def needs_servers(code):
    return "head:5050" in code


def write_data(folder):
    layouts.write_layouts(Path(folder, "data"))
    for name, options in {"train": {"seed": 0}, "dev": {"seed": 1, "num_utterances": 16}}.items():
        testing.write_corpus(Path(folder, "data", name), "oggzip", codec="ogg", shard_size=16, **options)
    for name in ("noise", "rirs"):
        testing.write_corpus(Path(folder, "data", name), "folder", num_utterances=4, max_seconds=0.3)
    usual_layouts.write_layouts(Path(folder))


def names():
    """In a working directory that has the data."""
    corpus = tad.open_corpus("data/train/*.ogg.zip")
    characters = tad.Characters.from_corpus(corpus)

    def build_model():
        inputs = {
            "inputs": keras.Input((None, 80), name="inputs"),
            "input_lengths": keras.Input((), dtype="int32", name="input_lengths"),
        }
        logits = keras.layers.Dense(len(characters))(inputs["inputs"])
        model = keras.Model(inputs, tad.CTCOutput()(logits, inputs["input_lengths"]))
        model.compile("sgd", tad.CTCLoss(), jit_compile=False)
        return model

    return {
        "__name__": "manual",
        "tad": tad,
        "tf": tf,
        "np": np,
        "keras": keras,
        "corpus": corpus,
        "waveform": next(iter(corpus)).samples()[:, 0],
        "train": tad.Pipeline(corpus, features="logmel", labels=characters, num_buckets=2),
        "build_model": build_model,
        "model": build_model(),
    }
