"""The log-mel job from each codec, beside hand-tuned Python with that codec's fastest decoder.

Each contender is one process, which waits while another is timed. The table gives medians of interleaved epochs.
"""

import argparse
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median

sys.path.insert(0, str(Path(__file__).parent.parent))
from bench import ENVIRONMENT, TOLERANCE
from job import SPEEDS, WORKERS, read_manifest
from recode import recode

CODECS = {  # folder: title, the fastest decoder
    "flac": ("FLAC", "soundfile"),
    "ogg": ("Vorbis", "soundfile"),
    "mp3": ("MP3", "soundfile"),
    "opus": ("Opus", "sphn"),
    "m4a": ("M4A", "torchcodec"),
}
Speeds = dict[tuple[str, str], float]  # by codec and contender


class Contender:
    def __init__(self, label: str, command: list[str], codecs: list[str], checkout: Path | None = None) -> None:
        self.label, self.codecs = label, codecs
        environment = os.environ | ENVIRONMENT | ({"PYTHONPATH": str(checkout)} if checkout else {})
        self._process = subprocess.Popen(
            [*command, *codecs], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        )

    def answer(self, request: str = "") -> str:
        self._process.stdin.write(request)
        self._process.stdin.flush()
        return self._process.stdout.readline() or sys.exit(f"{self.label} failed on {', '.join(self.codecs)}")

    def close(self) -> None:
        self._process.communicate()


def start(args: argparse.Namespace) -> list[Contender]:
    def command(python: str, name: str) -> list[str]:
        return [python, str(Path(__file__).with_name("contender.py")), name, str(args.corpus)]

    contenders = [Contender("ours", command(sys.executable, "ours"), args.codecs, Path(__file__).parents[2])]
    if args.baseline:
        codecs = [codec for codec in args.codecs if codec != "m4a"]
        contenders.append(Contender("baseline", command(sys.executable, "ours"), codecs, args.baseline))
    for name in dict.fromkeys(CODECS[codec][1] for codec in args.codecs) if args.peers else ():
        codecs = [codec for codec in args.codecs if CODECS[codec][1] == name]
        contenders.append(Contender("peer", command(args.peers, name), codecs))
    return contenders


def measure(contenders: list[Contender], args: argparse.Namespace) -> Speeds:
    """In seconds of audio per second."""
    for contender in contenders:
        contender.answer()
    runs = defaultdict(list)
    for codec in args.codecs:
        utterances = read_manifest(args.corpus, codec)
        seconds = sum(utterance.duration for utterance in utterances)
        for epoch in range(2, 2 + args.repeats):
            for contender in (each for each in contenders if codec in each.codecs):
                if contender.label == "peer" and epoch % 2:  # they take most of the time
                    continue
                wall, count, output_seconds = json.loads(contender.answer(f"{codec} {epoch}\n"))
                if (
                    count != len(utterances)
                    or abs(output_seconds / seconds / fmean(1 / s for s in SPEEDS) - 1) > TOLERANCE
                ):
                    sys.exit(f"{contender.label} gave {count} utterances and {output_seconds:.0f} s of {codec}")
                runs[codec, contender.label].append(seconds / wall)
    return {key: median(speeds) for key, speeds in runs.items()}


def print_table(speeds: Speeds, codecs: list[str]) -> None:
    print("| codec | peer | baseline | ours | ours / peer | ours / baseline |\n|---|--:|--:|--:|--:|--:|")
    for codec in codecs:
        (title, decoder), ours = CODECS[codec], speeds[codec, "ours"]
        peer, baseline = (speeds.get((codec, label)) for label in ("peer", "baseline"))
        cells = [peer and f"{peer:,.0f} {decoder}", baseline and f"{baseline:,.0f}", f"{ours:,.0f}"]
        cells += [other and f"{ours / other:.2f}" for other in (peer, baseline)]
        print("|", " | ".join([title, *(cell or "" for cell in cells)]), "|")


def plot(speeds: Speeds, codecs: list[str], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7, 3.2), dpi=110, layout="constrained")
    axes = figure.subplots()
    for shift, label, legend, color in (
        (-0.2, "ours", "tfaudio_data", "C0"),
        (0.2, "peer", "hand-tuned Python", "0.7"),
    ):
        values = [speeds.get((codec, label), 0) for codec in codecs]
        bars = axes.barh([i + shift for i in range(len(codecs))], values, 0.38, label=legend, color=color)
        names = [f"  {CODECS[codec][1]}" * (label == "peer") for codec in codecs]
        axes.bar_label(bars, [f"{value:,.0f}{name}" for value, name in zip(values, names, strict=True)], padding=3)
    axes.set_yticks(range(len(codecs)), [CODECS[codec][0] for codec in codecs])
    axes.set_xlabel(f"seconds of audio to log-mel batches per second, on {WORKERS} cores")
    axes.invert_yaxis()
    axes.margins(x=0.12)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "corpus", type=Path, help="a folder that make_corpus.py wrote; the other codecs are added to it"
    )
    parser.add_argument("--peers", metavar="PYTHON", help="the interpreter that has benchmarks/requirements.txt")
    parser.add_argument("--baseline", type=Path, metavar="CHECKOUT", help="another version, with its C built")
    parser.add_argument("--codecs", nargs="+", choices=CODECS, default=list(CODECS))
    parser.add_argument("--repeats", type=int, default=5, help="the peers run in every second round")
    parser.add_argument("--plot", type=Path, metavar="PNG")
    args = parser.parse_args()
    recode(args.corpus)
    contenders = start(args)
    speeds = measure(contenders, args)
    for contender in contenders:
        contender.close()
    print(f"Seconds of audio per second, {WORKERS} cores, medians of {args.repeats} rounds\n")
    print_table(speeds, args.codecs)
    if args.plot:
        plot(speeds, args.codecs, args.plot)


if __name__ == "__main__":
    main()
