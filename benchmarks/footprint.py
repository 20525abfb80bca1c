"""What tfaudio_data adds to a process that has imported TensorFlow and run one op: footprint.py CORPUS."""

import argparse
import json
import resource
import subprocess
import sys
import time
from statistics import median


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def measure(args: argparse.Namespace) -> dict[str, float]:
    import tensorflow as tf

    tf.constant(1) + 1
    base_mb, started = peak_mb(), time.perf_counter()
    import tfaudio_data as tad

    corpus = tad.open_corpus(args.corpus)
    features = tad.LogMel(80) if args.output == "logmel" else None
    pipeline = tad.Pipeline(corpus, speeds=(0.9, 1.0, 1.1), features=features, shuffle_shards=args.shuffle_shards)
    batches = iter(pipeline.epoch(0))
    next(batches)
    first_batch = time.perf_counter() - started
    time.sleep(0.5)  # a slow model lets all buffers fill
    sum(1 for _ in batches)
    return {"utterances": len(corpus), "first_batch_seconds": first_batch, "added_peak_mb": peak_mb() - base_mb}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="anything that open_corpus takes")
    parser.add_argument("--output", choices=("wave", "logmel"), default="logmel")
    parser.add_argument("--shuffle-shards", type=int)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        print(json.dumps(measure(args)))
        return
    index = "import sys, tfaudio_data; tfaudio_data.open_corpus(sys.argv[1])"
    subprocess.run([sys.executable, "-c", index, args.corpus], check=True)
    runs = [json.loads(subprocess.check_output([sys.executable, *sys.argv, "--child"])) for _ in range(args.repeats)]
    print({name: round(median(run[name] for run in runs), 2) for name in runs[0]})


if __name__ == "__main__":
    main()
