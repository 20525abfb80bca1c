"""The time to encode a million texts with a Hugging Face tokenizer, and to find them cached: tokens.py.

The texts are drawn from the words of Python's own documentation, with their frequencies.
"""

import argparse
import os
import pydoc_data.topics
import re
import tempfile
import time
import wave
from pathlib import Path

import numpy as np
from transformers import AutoTokenizer

import tfaudio_data as tad
from tfaudio_data.targets.encoding import encoded

SAMPLE = 5000

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--texts", type=int, default=1_000_000)
parser.add_argument("--words", type=int, default=33, help="in a text")
parser.add_argument("--tokenizer", default="openai/whisper-tiny")
args = parser.parse_args()

words = np.array(re.findall(r"[A-Za-z']+[,.]?", " ".join(pydoc_data.topics.topics.values())), object)
texts = [" ".join(row) for row in np.random.default_rng(0).choice(words, (args.texts, args.words)).tolist()]
tokenizer = AutoTokenizer.from_pretrained(args.tokenizer)

with tempfile.TemporaryDirectory() as folder:
    os.environ["TFAUDIO_DATA_CACHE"] = folder
    with wave.open(path := str(Path(folder, "a.wav")), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(bytes(2 * args.texts))
    corpus = tad.open_corpus(path).windows(1 / 16000).with_fields(text=texts)
    seconds = []
    for _ in ("encoded", "cached"):
        start = time.perf_counter()
        encoded(corpus._index, tad.Tokens(tokenizer))
        seconds.append(time.perf_counter() - start)

start = time.perf_counter()
for text in texts[:SAMPLE]:
    tokenizer(text)
singly = (time.perf_counter() - start) * len(texts) / len(texts[:SAMPLE])
print(f"{len(corpus):,} texts of {args.words} words: {seconds[0]:.1f} s, then {seconds[1]:.2f} s from the cache")
print(f"that is {singly / seconds[0]:.1f} times as fast as a call for each text, as a collator makes")
