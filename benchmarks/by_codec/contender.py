"""One contender of run.py: contender.py NAME CORPUS CODEC...

It warms up on each codec and says "ready". Then it times an epoch for each line "CODEC EPOCH" that it reads.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parent.parent))
from job import MELS, SPEEDS, STEPS_PER_SECOND, Batch, Epoch

PEER_WARM_UP = 10  # batches; the files are in the page cache from our warm-up


def reader(name: str) -> Callable[[str], tuple[Any, int]]:
    """From a path to mono float32 samples and their rate."""
    if name == "sphn":
        import sphn

        def read(path: str) -> tuple[Any, int]:
            audio, rate = sphn.read_opus(path)
            return audio[0], rate

    elif name == "torchcodec":
        from torchcodec.decoders import AudioDecoder

        def read(path: str) -> tuple[Any, int]:
            samples = AudioDecoder(path).get_all_samples()
            return samples.data[0].numpy(), samples.sample_rate

    else:
        from peer_plain import decode as read
    return read


def peer(name: str, corpus: Path, codec: str) -> Epoch:
    import peer_plain

    peer_plain.decode = reader(name)  # before the workers are forked
    return peer_plain.build(corpus, codec, "logmel")


def ours(corpus: Path, codec: str) -> Epoch:
    import tfaudio_data as tad

    pipeline = tad.Pipeline(
        tad.open_corpus(corpus / codec / "manifest.jsonl"), speeds=SPEEDS, features=tad.LogMel(MELS)
    )

    def epoch(number: int) -> Iterator[Batch]:
        for batch in pipeline.epoch(number).as_numpy_iterator():
            yield batch["inputs"], batch["input_lengths"]

    return epoch


def main() -> None:
    name, corpus, *codecs = sys.argv[1:]
    epochs = {
        codec: ours(Path(corpus), codec) if name == "ours" else peer(name, Path(corpus), codec) for codec in codecs
    }
    for epoch in epochs.values():
        for _ in islice(epoch(1), None if name == "ours" else PEER_WARM_UP):
            pass
    print("ready", flush=True)
    for codec, number in map(str.split, sys.stdin):
        start = time.perf_counter()
        lengths = [length for _, lengths in epochs[codec](int(number)) for length in lengths.tolist()]
        wall = time.perf_counter() - start
        print(json.dumps([wall, len(lengths), sum(lengths) / STEPS_PER_SECOND["logmel"]]), flush=True)


if __name__ == "__main__":
    main()
