"""The time to encode a million texts with each kind of tokenizer, and to find them cached: tokens.py.

The texts are drawn from the words of Python's own documentation, with their frequencies. One word in a hundred
is made up, so that new ones keep coming as they do in real text. Times are scaled from --texts to a million.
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
import sentencepiece
from huggingface_hub import hf_hub_download
from transformers import AutoTokenizer

import tfaudio_data as tad
from tfaudio_data.targets.encoding import encoded

SAMPLE, MADE_UP = 1000, 0.01
TOKENIZERS = {
    "byte-level BPE": "openai/whisper-tiny",
    "unigram": "google-t5/t5-small",
    "WordPiece": "google-bert/bert-base-uncased",
    "characters": "facebook/wav2vec2-base-960h",
    "SentencePiece itself": "google-t5/t5-small/spiece.model",
}


def loaded(name: str) -> object:
    if name.endswith(".model"):
        return sentencepiece.SentencePieceProcessor(hf_hub_download(*name.rsplit("/", 1)))
    return AutoTokenizer.from_pretrained(name)


def drawn_texts(count: int, length: int) -> list[str]:
    rng, known = np.random.default_rng(0), re.findall(r"[A-Za-z']+[,.]?", " ".join(pydoc_data.topics.topics.values()))
    words = rng.choice(np.array(known, object), (count, length))
    is_new = rng.random(words.shape) < MADE_UP
    words[is_new] = rng.integers(97, 123, (is_new.sum(), 8), np.uint32).view("U8")[:, 0]
    return [" ".join(row) for row in words.tolist()]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--texts", type=int, default=150_000)
parser.add_argument("--words", type=int, default=33, help="in a text")
parser.add_argument("--kinds", nargs="+", choices=TOKENIZERS, default=list(TOKENIZERS))
args = parser.parse_args()
texts = drawn_texts(args.texts, args.words)

with tempfile.TemporaryDirectory() as folder:
    os.environ["TFAUDIO_DATA_CACHE"] = folder
    with wave.open(path := str(Path(folder, "a.wav")), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(bytes(2 * args.texts))
    corpus = tad.open_corpus(path).windows(1 / 16000).with_fields(text=texts)
    print("| tokenizer | s for a million | over a call for each text | s from the cache, unscaled |\n|---|--:|--:|--:|")
    for kind in args.kinds:
        tokenizer, times = loaded(TOKENIZERS[kind]), [time.perf_counter()]
        for _ in ("encoded", "cached"):
            encoded(corpus._index, tad.Tokens(tokenizer))
            times.append(time.perf_counter())
        for text in texts[:SAMPLE]:
            tokenizer.encode(text)
        first, cached, singly = np.diff([*times, time.perf_counter()]) / [len(texts), 1, len(texts[:SAMPLE])]
        print(f"| {kind}, {TOKENIZERS[kind]} | {first * 1e6:.1f} | {singly / first:.1f}x | {cached:.2f} |", flush=True)
